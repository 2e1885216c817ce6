"""What an unheard reference says. The sentences are model-written and all mean much the same.

A reference lends its accent to all that follows, so it is in the utterance's language if it can be.
They are not the segment's own words repeated, since the model is reported to turn repeats to noise.
"""

import unicodedata

# By language id. The first of each script stands in for that script's other languages.
SENTENCES = {
    "en": "The weather is lovely today, so after lunch we are going for a walk by the river.",
    "ca": "Avui fa molt bon temps, així que després de dinar anirem a passejar vora el riu.",
    "cs": "Dnes je venku opravdu krásné počasí, a tak se po obědě půjdeme projít podél řeky.",
    "da": "Vejret er rigtig dejligt i dag, så efter frokost går vi en lang tur langs floden.",
    "de": "Das Wetter ist heute sehr schön, deshalb gehen wir nach dem Essen am Fluss spazieren.",
    "es": "Hoy hace muy buen tiempo, así que después de comer vamos a dar un paseo junto al río.",
    "fi": "Tänään on todella kaunis sää, joten lähdemme lounaan jälkeen kävelylle joen rantaan.",
    "fil": "Napakaganda ng panahon ngayon, kaya maglalakad kami sa tabi ng ilog mamayang hapon.",
    "fr": "Il fait très beau ce matin, alors nous irons nous promener au bord de la rivière.",
    "hr": "Danas je vrijeme zaista lijepo, pa ćemo poslije ručka otići u šetnju uz rijeku.",
    "hu": "Ma nagyon szép idő van, ezért ebéd után elmegyünk sétálni egyet a folyó partjára.",
    "id": "Cuaca hari ini sangat cerah, jadi setelah makan siang kami akan berjalan ke sungai.",
    "it": "Oggi il tempo è bellissimo, quindi dopo pranzo andremo a passeggiare lungo il fiume.",
    "ms": "Cuaca hari ini sangat baik, jadi petang nanti kami akan bersiar-siar di tepi sungai.",
    "nl": "Het is vandaag heerlijk weer, dus na de lunch gaan we langs de rivier wandelen.",
    "no": "Det er veldig fint vær i dag, så etter lunsj skal vi gå en lang tur langs elva.",
    "pl": "Dzisiaj jest bardzo ładna pogoda, więc po obiedzie pójdziemy na spacer nad rzekę.",
    "pt": "Hoje o tempo está muito bom, por isso depois do almoço vamos passear à beira do rio.",
    "ro": "Astăzi vremea este foarte frumoasă, așa că după prânz mergem să ne plimbăm pe mal.",
    "sk": "Dnes je vonku naozaj krásne počasie, a tak sa po obede pôjdeme prejsť popri rieke.",
    "sv": "Det är väldigt fint väder i dag, så efter lunch ska vi ta en promenad längs floden.",
    "sw": "Hali ya hewa ni nzuri sana leo, kwa hiyo mchana tutakwenda kutembea kando ya mto.",
    "tr": "Bugün hava çok güzel, bu yüzden öğle yemeğinden sonra nehir kenarında yürüyeceğiz.",
    "vi": "Hôm nay thời tiết rất đẹp, nên sau bữa trưa chúng tôi sẽ cùng đi dạo dọc bờ sông.",
    "ru": "Сегодня очень хорошая погода, поэтому после обеда мы пойдём гулять вдоль реки.",
    "bg": "Днес времето е много хубаво, затова следобед ще отидем на разходка покрай реката.",
    "uk": "Сьогодні дуже гарна погода, тому після обіду ми підемо гуляти вздовж річки.",
    "el": "Σήμερα ο καιρός είναι πολύ ωραίος, οπότε το απόγευμα θα πάμε βόλτα δίπλα στο ποτάμι.",
    "hy": "Այսօր եղանակը շատ լավն է, այդ պատճառով ճաշից հետո մենք կգնանք զբոսնելու գետի ափին.",
    "ka": "დღეს ძალიან კარგი ამინდია, ამიტომ სადილის შემდეგ მდინარის პირას გავისეირნებთ.",
    "he": "מזג האוויר נעים מאוד היום, ולכן אחרי הצהריים נצא לטייל לאורך הנהר.",
    "arb": "الطقس جميل جدا اليوم، لذلك سنذهب بعد الغداء في نزهة على ضفة النهر.",
    "fa": "امروز هوا خیلی خوب است، برای همین بعد از ناهار کنار رودخانه قدم می‌زنیم.",
    "ur": "آج موسم بہت اچھا ہے، اس لیے ہم کھانے کے بعد دریا کے کنارے سیر کو جائیں گے.",
    "am": "ዛሬ አየሩ በጣም ጥሩ ነው፣ ስለዚህ ከምሳ በኋላ ወደ ወንዙ እንሄዳለን።",
    "hi": "आज मौसम बहुत अच्छा है, इसलिए दोपहर के खाने के बाद हम नदी के किनारे टहलने जाएँगे।",
    "bn": "আজ আবহাওয়া খুব সুন্দর, তাই দুপুরের খাবারের পরে আমরা নদীর ধারে হাঁটতে যাব।",
    "pa": "ਅੱਜ ਮੌਸਮ ਬਹੁਤ ਵਧੀਆ ਹੈ, ਇਸ ਲਈ ਦੁਪਹਿਰ ਦੇ ਖਾਣੇ ਤੋਂ ਬਾਅਦ ਅਸੀਂ ਨਦੀ ਕੰਢੇ ਸੈਰ ਕਰਨ ਜਾਵਾਂਗੇ।",
    "gu": "આજે હવામાન ખૂબ સરસ છે, તેથી બપોરે જમ્યા પછી અમે નદી કિનારે ફરવા જઈશું.",
    "ta": "இன்று வானிலை மிகவும் நன்றாக இருக்கிறது, அதனால் மாலையில் ஆற்றங்கரையில் நடக்கப் போகிறோம்.",
    "te": "ఈ రోజు వాతావరణం చాలా బాగుంది, అందుకే భోజనం తర్వాత మేము నది ఒడ్డున నడవడానికి వెళ్తాము.",
    "kn": "ಇಂದು ಹವಾಮಾನ ತುಂಬಾ ಚೆನ್ನಾಗಿದೆ, ಆದ್ದರಿಂದ ಊಟದ ನಂತರ ನಾವು ನದಿಯ ದಡದಲ್ಲಿ ನಡೆಯಲು ಹೋಗುತ್ತೇವೆ.",
    "ml": "ഇന്ന് കാലാവസ്ഥ വളരെ നല്ലതാണ്, അതുകൊണ്ട് വൈകുന്നേരം ഞങ്ങൾ പുഴയുടെ തീരത്ത് നടക്കാൻ പോകും.",
    "th": "วันนี้อากาศดีมาก หลังอาหารกลางวันเราจึงจะไปเดินเล่นริมแม่น้ำด้วยกัน",
    "zh": "今天的天气非常好，所以吃完午饭以后我们要去河边散步。",
    "yue": "今日天氣真係好好，所以食完晏之後我哋會去河邊散步。",
    "ja": "今日はとても天気がいいので、お昼のあとで川沿いを散歩します。",
    "ko": "오늘은 날씨가 아주 좋아서, 점심을 먹고 강가로 산책을 갈 거예요.",
}


def _scripts(text: str) -> set[str]:
    """Latin is left out, since tags and names bring it into text of every script."""
    names = (unicodedata.name(char, "LATIN") for char in text if char.isalpha())
    return {name.split()[0].replace("KATAKANA", "HIRAGANA") for name in names} - {"LATIN"}


_SCRIPTS = {sentence: _scripts(sentence) for sentence in SENTENCES.values()}


def unheard_sentence(language: str | None, text: str) -> str:
    """The sentence in ``language``, or else in the script of ``text``, or else in English."""
    if language in SENTENCES:
        return SENTENCES[language]
    scripts = _scripts(text)
    return max(_SCRIPTS, key=lambda sentence: len(scripts & _SCRIPTS[sentence]))
