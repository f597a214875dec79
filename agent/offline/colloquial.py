"""Everyday speech and its written equivalents, for noticing it and for rewording it offline."""

import re

from agent.offline.questions import has_question_word
from store_config.text import Language, fold, language, words


def _table(entries: str) -> dict[str, str]:
    """Reads "a/b=c d, e=" as: a and b become "c d", and e is dropped."""
    pairs = (entry.strip().split("=") for entry in entries.split(","))
    return {fold(word): formal for spoken, formal in pairs for word in spoken.split("/")}


_GRAMMAR: dict[Language, dict[str, str]] = {
    "en": _table("whats=what is, wanna=want to, gonna=going to, gotta=have to, ur=your"),
    "fa": _table(
        """راستی/آخه/خب/مرسی/بدونم=, رو=را, تو/توی=در,
        چی=چه, چیه=چیست, کیه=کیست, کیا=چه کسانی, چیا=چه چیزهایی, کدوم=کدام, کدومه=کدام است,
        کجاس=کجاست, چنده/چقدره=چقدر است, چقد=چقدر, چندتا=چند, چطوره/چجوریه=چگونه است,
        چجوری/چطوری/چجور=چگونه, چیکار/چکار=چه کار, واسه/واسهٔ/برا=برای, اگه=اگر, مگه=مگر, دیگه=دیگر,
        یه=یک, اون=آن, اونا=آنها, اینا=اینها, اونی=کسی, همون=همان, بهم=به من, بهش=به آن,
        باهاش=با آن, ازش=از آن, میشه=می‌شود, نمیشه=نمی‌شود, بشه/شه=شود, میشن=می‌شوند, بشم/شم=شوم,
        داره=دارد, نداره=ندارد, دارن=دارند, ندارن=ندارند, باشه=باشد, هستن=هستند, بودن=بودند,
        کنه=کند, کنن=کنند, میکنه=می‌کند, میکنن=می‌کنند, میده=می‌دهد, میدن=می‌دهند, بده=بدهد,
        بدم=بدهم, میگه=می‌گوید, میگن=می‌گویند, میره=می‌رود, بره=برود, برم=بروم, میاد=می‌آید,
        بیاد=بیاید, اومد=آمد, اومده=آمده, میاره=می‌آورد, میگیره=می‌گیرد, میتونم=می‌توانم,
        میتونه=می‌تواند, میتونیم=می‌توانیم, میخوام=می‌خواهم, میخواد=می‌خواهد, میخوره=می‌خورد,
        میذاره=می‌گذارد, میمونه=می‌ماند, میکشه=می‌کشد, میزنه=می‌زند, خونه=خانه, فرقش=تفاوتش"""
    ),
    "ar": _table(
        """شو/ايش/وش/شنو/إيه=ما, وين/فين=أين, ليش/ليه=لماذا, مين/منو=من,
        إمتى/إيمتى=متى, إزاي/شلون=كيف, قديش/أديش/كام/بكام/شكد=كم, أنهي=أي, اللي=الذي,
        عشان/علشان/مشان=لكي, ده/هاد/هيدا=هذا, دي/هاي/هيدي=هذه, مش/مو=ليس, لازم=يجب أن,
        بدي/عايز/عاوز/أبغى=أريد, أقدر/بقدر/فيني=يمكنني, رح=سوف, هلأ/دلوقتي/الحين=الآن,
        أكتر=أكثر, كتير=كثيرا, تاني=ثاني, تلات/تلاتة=ثلاث, جوا=داخل, برا=خارج"""
    ),
}
_VOCABULARY: dict[Language, dict[str, str]] = {
    "en": _table(
        """vacation/holidays/pto=leave, boss=manager, job=work, kid=child, kids=children,
        buy=purchase, fix=repair, money=payment, info=information, max=maximum, min=minimum"""
    ),
    "fa": _table(
        """پول=هزینه, فرق=تفاوت, اسم=نام, جنس=کالا, بچه=فرزند, بابا=پدر, مامان=مادر, مریض=بیمار,
        مریضی=بیماری, دکتر=پزشک, دوا=دارو, ماشین=خودرو, گنده=بزرگ, کوچیک=کوچک, گرون=گران,
        ارزون=ارزان, خراب=معیوب, فوقش=حداکثر, لااقل=حداقل, پسورد/رمز=گذرواژه, اکانت=حساب کاربری,
        آدم=انسان, آدما=انسان‌ها, عوض=تغییر, شروع=آغاز, تموم=پایان, فایده=مزیت, عروسی=ازدواج"""
    ),
    "ar": _table(
        """فلوس/مصاري=مال, شغل=عمل, الشغل=العمل, أوتيل=فندق, الأوتيل=الفندق, عربية=سيارة,
        دكتور=طبيب, الدكتور=الطبيب, عيان=مريض, معاش=راتب, المعاش=الراتب, ماتش=مباراة, مات=توفي"""
    ),
}
_PERSONAL = {  # in folded spelling
    "en": r"\b(i|my|we|our)\b",
    "fa": r"\b(من|ما)\b|(دار|کن|توان|تون|گیر|باش|هست|شو|بده?|بر|خواه?)ی?م\b",
    "ar": r"\b(انا|لی|عندی|لدی|یمکننی|استطیع|اقدر|احصل|افعل|ارید)\b",
}
# A Persian verb's prefix is typed joined, with a half-space or with a space.
_WORD = re.compile(r"(?:\bن?م[یي] )?[\w\u200c\u064b-\u065f]+")


def is_colloquial(question: str) -> bool:
    return words(formal(question)) != words(question)


def is_personal(question: str) -> bool:
    """Whether it says "I" or "we", where a document would say "an employee"."""
    return bool(re.search(_PERSONAL[language(question)], fold(question)))


def formal(question: str) -> str:
    """The question in the written language's grammar."""
    return _replaced(question, _GRAMMAR)


def as_written(question: str) -> str:
    """Also in the words that documents use, and with the question mark that the encoders expect."""
    mark = "?" if language(question) == "en" else "؟"
    lacks_it = has_question_word(question) and not question.endswith(("?", "؟", ")"))
    return _replaced(formal(question), _VOCABULARY) + mark * lacks_it


def _replaced(text: str, tables: dict[Language, dict[str, str]]) -> str:
    table = tables[language(text)]
    text = _WORD.sub(lambda word: table.get(fold(word[0]).replace(" ", ""), word[0]), text)
    return " ".join(text.split()).lstrip(",،!. ")
