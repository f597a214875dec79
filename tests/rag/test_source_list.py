from agent.rag.evidence import numbered, source_list, without_sources

PLACES = [("pay.md", "Grades"), ("leave.md", "Sick leave"), ("pay.md", "Grades")]
CITED = numbered({"source": s, "heading": h, "text": "", "score": 1} for s, h in PLACES)


def test_passages_from_one_place_are_listed_as_one_source():
    assert source_list(CITED) == "\n\n- [1] [3] pay.md, Grades\n- [2] leave.md, Sick leave"


def test_a_stored_reply_loses_its_list_however_it_was_written():
    line_each = "\n\n- [1] pay.md, Grades\n- [2] leave.md, Sick leave\n- [3] pay.md, Grades"
    for sources in (source_list(CITED), line_each):
        assert without_sources(f"Yes [1][2][3].{sources}", CITED) == "Yes [1][2][3]."
