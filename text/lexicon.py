"""The small word lists that cutting and language guessing rest on."""


def words(listing: str) -> frozenset[str]:
    """The set of a listing's words."""
    return frozenset(listing.split())


def table(listing: str) -> dict[str, str]:
    """The entries of a listing such as "Dr=Doctor, St=Saint"."""
    return {key: value for key, _, value in (entry.partition("=") for entry in listing.split(", "))}


def primary_language(language: str | None) -> str | None:
    """``"en"`` for ``"en-US"`` or ``"en_GB"``, and None for a tag that names no one language."""
    primary = (language or "").replace("_", "-").partition("-")[0].lower()
    return None if primary in ("", "auto", "mul", "und") else primary


# Abbreviations are lower case and lack their last dot. These never end a sentence.
LEADING = words("mr mrs messrs mme mlle mx prof e.g i.e vs cf viz")

# These usually come before a name, so only a word that opens sentences shows an end.
BEFORE_NAME = words("dr st mt sr jr capt lt sgt cpl cmdr adm supt fr inc ltd corp bros")
# The same, but in lower case they are ordinary words or units.
BEFORE_NAME_IF_CAPITAL = words("ms gen col maj rev hon sen rep gov pres ft co")

# These end a sentence when a capital follows.
TRAILING = words(
    "etc a.m p.m approx appt dept est al ave blvd rd ln hwy apt ste no nos vol vols fig figs eq ch "
    "pp ed eds esp incl excl misc ext tel ref ca jan feb apr jun jul aug sep sept oct nov dec tue "
    "tues thu thur thurs fri lb lbs oz ft yd sq pt qt gal tsp tbsp hr hrs min mins sec secs yr yrs "
    "avg govt assn univ rs exp acct qty mo wk pkwy dep arr ex pg "
    "руб коп долл млн млрд трлн г гг р шт чел кв куб мин сек мес тел"
)
TRAILING_IF_CAPITAL = words("mar mon wed sat sun art")

_FOREIGN = {
    "de": "bzw ca evtl ggf inkl nr hr fr str vgl sog geb bzgl zzgl abs mio mrd "
    "abzgl exkl gem lt mtl tägl mind bspw einschl hd",
    "es": "sr sra srta dra ud uds pág núm av avda dña lic ing ee ej aprox dpto",
    "fr": "mm mmes env av bd ste apr tél",
    "hi": "डॉ डा प्रो पं श्री सुश्री स्व रु सं पृ कु ए बी सी डी एफ एच जे के एल एम एन पी आर एस टी वी",
    "it": "sig dott ing avv pag",
    "nl": "dhr mevr bijv nr blz ca drs ir incl excl evt",
    "pl": "np ul tzw tzn ok godz mgr inż nr",
    "pt": "sr sra dra av pág exmo exma",
    "ru": "ул им стр рис см тов проф тыс",
}
# By language; a model of many languages gets them all, less those that are English words.
FOREIGN_LEADING: dict[str | None, frozenset[str]] = {
    **{language: words(listing) for language, listing in _FOREIGN.items()},
    None: words(" ".join(_FOREIGN.values())) - words("ok mm hr abs mio gem mind hd"),
}

# Languages that write the third as "3.".
DOTTED_ORDINALS = words("cs da de et fi hr hu is lv nb nn no pl sk sl sr tr")
GERMAN_MONTHS = words(
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
)

OPENERS = words(
    "A After All Also Although An And Any Are As At Because Before Both But By Call Can Could Did "
    "Do Does Each Every Finally For From Had Has Have He Her Here His How However I If In Is It "
    "Its Just Let Many Maybe Meanwhile Most My Next No Not Now On Once One Only Or Other Our "
    "Please See She Should Since So Some Still Take Thank Thanks That The Their Then There These "
    "They This Those To Today Turn Was We Were What When Where Which While Who Why With Would Yes "
    "Yet You Your"
)

# The same for a language whose nouns have capitals too, so that "die 79. Dann" is no ordinal.
FOREIGN_OPENERS = {
    "de": words(
        "Aber Alle Als Also Am An Anschließend Auch Auf Außerdem Bei Bis Bitte Da Dabei Danach "
        "Danke Dann Das Dem Den Denn Der Deshalb Die Dies Diese Dieser Dieses Doch Dort Du Ein "
        "Eine Er Es Falls Für Hier Ich Ihr Ihre Im In Ist Jetzt Leider Man Mit Nach Nun Oder Sie "
        "So Um Und Von Vor Was Wenn Wer Wie Wir Wo Zum Zur"
    )
}

# After these a lone capital is a label, as in "plan B", and no initial.
LABELS = words(
    "plan option vitamin type grade class group gate section appendix exhibit figure table part "
    "point row side size team terminal building block answer letter model series war "
    "act scene chapter volume book phase stage level step number press choose"
)

# Capitalised words that go on from a time of day.
AFTER_TIME = words(
    "Monday Tuesday Wednesday Thursday Friday Saturday Sunday Eastern Central Mountain Pacific "
    "UTC GMT BST CET CEST EST EDT CST CDT MST MDT PST PDT ET CT MT PT IST JST AEST"
)

# What follows the dot in a domain or a file's name.
DOMAINS = words(
    "com org net edu gov mil int io ai co dev app info biz me tv us uk ca au nz de fr es it nl eu "
    "ch se jp cn in ru br xyz ly gg fm tech cloud online shop blog"
)
EXTENSIONS = words(
    "txt md pdf doc docx xls xlsx ppt pptx csv json yaml yml toml xml html htm css js ts jsx tsx "
    "py rs cpp java sh exe zip tar gz png jpg jpeg gif svg wav flac log ini cfg conf env sql"
)

# A line that ends in one of these is in mid-sentence, however short it is.
CONNECTIVES = words(
    "a an the of to in on at by for from with and or but as is are was were that than into about "
    "my your his her our their if when because"
)

# Numbers in square brackets after these are meant, where after other words they cite a source.
POINTERS = (
    CONNECTIVES
    | LABELS
    | words(
        "be list array vector range interval set index indices value values shape returns return "
        "gives get prints becomes equals like select enter pick item input output "
        "numbers digits integers elements lists arrays sequence pair point coordinates sort sum"
    )
)

# Common English words that no other widely written language shares, and the reverse.
ENGLISH = words(
    "the and you your that this with for are were have had it it's its they their there "
    "what which when where who how would could should from but been she his our about than "
    "then those please thanks thank hello yes only costs is of at i'm i'll don't can't"
)
NOT_ENGLISH = words(
    "der die das und ist nicht ein eine ich sie mit für auf kostet le la les des et est une je "
    "vous pas pour dans el los las es una que por para con del y il di che è non per sono um uma "
    "não em het een van niet ik zijn de en och är att og er det på ikke jeg jest nie się na ve bir "
    "bu yang dan ini itu "
    "hallo guten danke bitte ja nein wir du ihr ihre dein deine sind haben habe hast gibt wie wo "
    "im zum zur vom von bis um den dem oder noch nur sehr uhr heute morgen minuten tage zimmer "
    "hola buenos buenas gracias tu su sus mi al unos tengo tienes tiene hay cuesta hoy horas "
    "minutos bonjour merci oui nous sont avec ce au aux heures ciao grazie ho gli della alle "
    "obrigado obrigada tem custa"
)
