"""The openings that the offline model obeys, and the little that it can say."""

import re

OPENINGS = {
    "remember": "remember that|remember|تذكر أن|تذكر|یادت باشد که|یادت باشه که|یادت باشد|یادت باشه"
    "|به خاطر بسپار که|به خاطر بسپار",
    "set_rule": "from now on|always answer|always reply|always respond|always use|never use"
    "|من الآن|أجب دائما|دائما أجب|از این به بعد|از حالا به بعد",
    "forget": "forget that|forget about|forget|انس أن|انس|انسى|فراموش کن که|فراموش کن",
    "question": "tell me about|tell me|explain|describe|show me|give me|list|summarise|summarize"
    "|look up|search for|i want to know|i need to know|i would like to know|i'd like to know"
    "|remind me|أخبرني عن|أخبرني|اشرح لي|اشرح|حدثني عن|قل لي|اذكر لي|اذكر|وضح لي|وضح|أعطني|لخص"
    "|أريد أن أعرف|أريد معرفة|بدي أعرف|عايز أعرف|أبغى أعرف"
    "|بگو|بهم بگو|به من بگو|می‌خوام بدونم|می‌خواهم بدانم",
}
# "What does … say about X", in each language, and Persian orders, which end with their verb.
TOPIC = re.compile(
    r"what do(?:es)? .+? say (?:about|on) (.+)|ما(?:ذا)? [تي]قول.*? عن (.+)"
    r"|.*?(?:درباره\S*|در مورد) (.+) (?:چه|چی) می\W?گ\w+"
    r"|(.+?) (?:(?:به من |بهم )?بگ(?:و|ویید|ید)|(?:توضیح|شرح) ب?د\w+|نام ببر\w*|خلاصه کن)"
    r"|(.+) می\W?خوا(?:م بدونم|هم بدانم)",
    re.IGNORECASE,
)
ABOUT_ME = "about me|myself|who am i|عني|عن نفسي|من أنا|دربارهٔ من|درباره‌ام|در مورد من|من کی هستم"
GREETINGS = ("Hello", "السلام عليكم", "What can you do?")  # matched by meaning, in any language
PLEASE = "please|من فضلك|رجاء|لطفا"
SAYS = {
    "noted": {"en": "Noted.", "ar": "حسنًا، سجّلت ذلك.", "fa": "باشد، یادداشت کردم."},
    "forgot": {"en": "Forgotten.", "ar": "نسيت ذلك.", "fa": "فراموش کردم."},
    "told": {"en": "You told me:", "ar": "قلتَ لي:", "fa": "به من گفته‌اید:"},
    "team": {"en": "From your team:", "ar": "من فريقك:", "fa": "از تیم شما:"},
    "found": {"en": "Search results:", "ar": "نتائج البحث:", "fa": "نتایج جست‌وجو:"},
    "missing": {"en": "Words not found: {}", "ar": "كلمات لم ترد: {}", "fa": "واژه‌های نیافته: {}"},
    "unknown": {
        "en": "I don't know: the search found nothing.",
        "ar": "لا أعرف؛ لم يجد البحث شيئًا.",
        "fa": "نمی‌دانم؛ جست‌وجو چیزی پیدا نکرد.",
    },
    "private": {
        "en": "This message is private, so I have changed nothing in memory.",
        "ar": "هذه الرسالة خاصة، فلم أغيّر شيئًا في الذاكرة.",
        "fa": "این پیام خصوصی است، پس چیزی را در حافظه تغییر ندادم.",
    },
    "would_forget": {
        "en": "I would forget these. Send the same message again to forget them all, or copy the "
        "words of one after “Forget”:",
        "ar": "هذا ما سأنساه. أعد إرسال الرسالة نفسها لأنساه كله، أو انسخ نص أحدها بعد «انس»:",
        "fa": "این‌ها را فراموش خواهم کرد. برای همه، همین پیام را دوباره بفرستید؛ برای یکی، متن آن "
        "را پس از «فراموش کن» بنویسید:",
    },
    "help": {
        "en": "I search the team's documents, your attachments and what you have told me. Ask a "
        "question, or begin with “Remember that”, “From now on” or “Forget”.",
        "ar": "أبحث في مستندات الفريق ومرفقاتك وما قلتَه لي. اطرح سؤالًا، أو ابدأ بـ«تذكر أن» أو "
        "«من الآن» أو «انس».",
        "fa": "در اسناد تیم، پیوست‌ها و گفته‌های شما جست‌وجو می‌کنم. پرسشی بپرسید، یا با «یادت باشه»، "
        "«از این به بعد» یا «فراموش کن» شروع کنید.",
    },
    "part": {
        "en": "I found no answer in the documents to: {}",
        "ar": "لم أجد في المستندات إجابة عن: {}",
        "fa": "پاسخ این بخش را در اسناد پیدا نکردم: {}",
    },
    "quote": {
        "en": "The documents say: {}",
        "ar": "ورد في المستندات: {}",
        "fa": "در اسناد آمده است: {}",
    },
    "offline": {
        "en": "(I am offline, so I can only search. Set OPENAI_API_KEY or HAFIZ_MODEL in .env "
        "to connect a model.)",
        "ar": "(أعمل دون نموذج (offline) وأكتفي بالبحث. لتوصيل نموذج اضبط OPENAI_API_KEY "
        "أو HAFIZ_MODEL في ملف ‎.env)",
        "fa": "(بدون مدل (offline) کار می‌کنم و فقط جست‌وجو می‌کنم. برای اتصال مدل، "
        "OPENAI_API_KEY یا HAFIZ_MODEL را در ‎.env تنظیم کنید.)",
    },
}
