"""The openings that the offline model obeys, and the little that it can say."""

REQUESTS = {
    "remember": "remember that|remember|تذكر أن|تذكر|یادت باشد که|یادت باشه که|یادت باشد|یادت باشه"
    "|به خاطر بسپار که|به خاطر بسپار",
    "set_rule": "from now on|always answer|always reply|always respond|always use|never use"
    "|من الآن|أجب دائما|دائما أجب|از این به بعد|از حالا به بعد|همیشه به",
    "forget": "forget that|forget about|forget|انس أن|انس|انسى|فراموش کن که|فراموش کن",
}
# Questions that are put as orders. Persian ends with the verb, so its phrases close the message.
TELL_ME = (
    "tell me about|tell me|explain|describe|show me|give me|list|summarise|summarize|look up"
    "|search for|i want to know|i need to know|i would like to know|i'd like to know|remind me"
    "|أخبرني عن|أخبرني|اشرح لي|اشرح|حدثني عن|قل لي|اذكر لي|اذكر|وضح لي|وضح|أعطني|لخص"
    "|أريد أن أعرف|أريد معرفة|بدي أعرف|عايز أعرف|أبغى أعرف"
    "|بگو|بهم بگو|به من بگو|می‌خوام بدونم|می‌خواهم بدانم"
)
TELL_ME_LAST = (
    "به من بگو|بهم بگو|بگو|بگویید|بگید|توضیح بده|توضیح بدهید|توضیح دهید|توضیح بدید|شرح بده"
    "|نام ببر|نام ببرید|خلاصه کن|می‌خوام بدونم|می‌خواهم بدانم"
)
ABOUT_ME = "about me|myself|who am i|عني|عن نفسي|من أنا|دربارهٔ من|درباره‌ام|در مورد من|من کی هستم"
PLEASE = "please|من فضلك|رجاء|لطفا"
SAYS = {
    "noted": {"en": "Noted.", "ar": "حسنًا، سجّلت ذلك.", "fa": "باشد، یادداشت کردم."},
    "forgot": {"en": "Forgotten.", "ar": "نسيت ذلك.", "fa": "فراموش کردم."},
    "told": {"en": "You told me:", "ar": "قلتَ لي:", "fa": "به من گفته‌اید:"},
    "unknown": {"en": "I don't know.", "ar": "لا أعرف.", "fa": "نمی‌دانم."},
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
        "en": "(I am offline, so I can only quote. Set OPENAI_API_KEY or HAFIZ_MODEL in .env "
        "to connect a model.)",
        "ar": "(أعمل دون نموذج (offline) وأكتفي بالاقتباس. لتوصيل نموذج اضبط OPENAI_API_KEY "
        "أو HAFIZ_MODEL في ملف ‎.env)",
        "fa": "(بدون مدل (offline) کار می‌کنم و فقط نقل‌قول می‌کنم. برای اتصال مدل، "
        "OPENAI_API_KEY یا HAFIZ_MODEL را در ‎.env تنظیم کنید.)",
    },
}
