"""What Hafiz says in its own words: in Arabic, Persian or English."""

from hafiz.providers.endings import NOTICES
from store_config.text import Language

_REPLIES: dict[str, dict[Language, str]] = {
    "documents": {
        "en": "I don't know: I found no answer to this in the documents.",
        "ar": "لا أعرف؛ لم أجد إجابة عن هذا السؤال في المستندات.",
        "fa": "نمی‌دانم؛ پاسخ این پرسش را در اسناد پیدا نکردم.",
    },
    "off_topic": {
        "en": "I can only answer questions about the documents.",
        "ar": "أستطيع الإجابة عن الأسئلة المتعلقة بالمستندات فقط.",
        "fa": "فقط به پرسش‌های مربوط به اسناد می‌توانم پاسخ بدهم.",
    },
    "no_documents": {
        "en": "I don't know: this collection has no documents yet.",
        "ar": "لا أعرف؛ لا توجد مستندات في هذه المجموعة بعد.",
        "fa": "نمی‌دانم؛ هنوز سندی در این مجموعه نیست.",
    },
    "rejected": {
        "en": "I don't know: a reviewer did not accept the answer that I drafted.",
        "ar": "لا أعرف؛ لم يقبل المراجع الإجابة التي أعددتها.",
        "fa": "نمی‌دانم؛ بازبین پاسخی را که آماده کرده بودم نپذیرفت.",
    },
    "withdrawn": {
        "en": "The documents changed while my answer was being reviewed. Please ask again.",
        "ar": "تغيّرت المستندات أثناء مراجعة إجابتي. أعد السؤال من فضلك.",
        "fa": "اسناد هنگام بازبینی پاسخ من تغییر کرد. لطفاً دوباره بپرسید.",
    },
    "ambiguous": {
        "en": "What exactly would you like to know, and about what?",
        "ar": "ما الذي تريد معرفته بالتحديد، وعن أي موضوع؟",
        "fa": "دقیقاً چه چیزی را و دربارهٔ چه موضوعی می‌خواهید بدانید؟",
    },
    **{str(why): notice for why, notice in NOTICES.items()},
}


_REASON: dict[Language, str] = {
    "en": "The reviewer wrote:",
    "ar": "كتب المراجع:",
    "fa": "بازبین نوشت:",
}


def fixed_reply(kind: str, asked_in: Language, reason: str = "") -> str:
    """`reason` is a reviewer's, for rejecting the draft."""
    reply = _REPLIES[kind][asked_in]
    return f"{reply}\n\n{_REASON[asked_in]} {reason}" if reason else reply
