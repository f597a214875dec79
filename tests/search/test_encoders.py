"""The local models, and the remote embedder."""

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from agent.search.rerank import rerank
from store_config import encoders
from store_config.embeddings import embeddings
from store_config.settings import settings


def test_translations_embed_together_whatever_their_batch():
    texts = ["I drink tea every morning", "أشرب الشاي كل صباح", "هر روز صبح چای می‌نوشم", "Tax law"]
    vectors = np.array(embeddings.embed_documents([*texts, "padding " * 100]))
    assert min(vectors[1:3] @ vectors[0]) > 0.8
    assert vectors[3] @ vectors[0] < 0.2
    assert embeddings.embed_query(texts[0]) @ vectors[0] > 0.995


async def test_the_reranker_reads_across_languages_and_can_be_off(configure):
    right, wrong = await rerank(
        "What is the capital of France?", ["باريس عاصمة فرنسا", "Cats nap."]
    )
    assert right > 0 > wrong
    configure(HAFIZ_RERANKER="off")
    assert await rerank("anything", ["text"]) is None


def test_a_model_loads_from_a_folder_after_an_interrupted_conversion(tmp_path, monkeypatch):
    folder = snapshot_download(settings().embeddings, allow_patterns=encoders.SOURCE_FILES)
    expected = embeddings.embed_query("tea")
    monkeypatch.setattr(encoders.constants, "HF_HOME", str(tmp_path))

    def interrupted(source, target):
        (target / "model.bin").write_bytes(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(encoders, "convert", interrupted)
        encoders.encoder(folder)
    assert encoders.encoder(folder).embed(["tea"])[0] == pytest.approx(expected, abs=1e-4)


def test_a_folder_with_no_model_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(encoders.constants, "HF_HOME", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"Cannot load the model.*config\.json"):
        encoders.encoder(str(tmp_path))


async def test_the_openai_embedder_fits_the_index_and_names_a_wrong_key(openai, configure):
    configure(HAFIZ_EMBEDDINGS="openai:text-embedding-3-small")
    assert len(await embeddings.aembed_query("چای")) == 384
    configure(OPENAI_API_KEY="sk-wrong")
    with pytest.raises(RuntimeError, match="AuthenticationError") as failure:
        await embeddings.aembed_query("قهوه")
    assert "sk-wrong" not in str(failure.value)
