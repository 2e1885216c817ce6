"""Fixed forms, by the token that each begins with: its shape, and what is said for it."""

from ..speller import Class, form

_FORMS = {
    "24": {r"(?<![-/])24[-/]7(?![-/]\d)": "twenty-four seven"},
    "9": {r"(?<![-/])9/11(?!/\d)": "nine eleven"},
    "20": {r"(?<![-/])20/20(?!/\d)": "twenty twenty"},
    "50": {r"(?<![-/])50[-/]50(?![-/]\d)": "fifty fifty"},
    "60": {r"(?<![-/])60/40(?!/\d)": "sixty forty"},
    "80": {r"(?<![-/])80/20(?!/\d)": "eighty twenty"},
    "401": {r"401 ?(?:\([kK]\)|[kK])": "four oh one K"},
    "403": {r"403\(b\)": "four oh three B"},
    "802.11": {r"802\.11": "eight oh two dot eleven"},
    "WW": {"WW1": "World War one", "WW2": "World War two"},
    "WWI": {"WWI": "World War one"},
    "WWII": {"WWII": "World War two"},
    "M": {r"M[-–]F": "Monday to Friday"},
    "AT": {"AT&T": "A-T and T", "AT&T['’]s": "A-T and T's"},  # and not "at and T"
    "sin": {r"(?<=\\)sin": "sine"},
    "cos": {r"(?<=\\)cos": "cosine"},
    "tan": {r"(?<=\\)tan": "tangent"},
    "q": {r"q(?=\d\d?(?:-\d\d?)?h\b)": "every"},
    "'": {r"(?<=\b[fgh])'(?=\(\w\))": "prime of"},
    "w": {"w/(?= )": "with"},
    "v": {r"(?<=[a-z] )v\.(?= [A-Z])": "versus"},
    "<": {r"(?:(?<=\bI )|(?<=\b[Ww]e ))<3": "love"},
    "!": {r"(?<=\d)!(?= ?[=/×])": "factorial"},
    "(": {r"(?<=\b[fghP])\((?=-?\d|[A-Za-z]\b)": "of ("},
    "°": {
        r"(?<!\d)(?<!\d )°C": "degrees Celsius",
        r"(?<!\d)(?<!\d )°F": "degrees Fahrenheit",
    },
    "-": {r"(?<=\b([A-Z])\d)-(?=\1\d)": "to"},  # Q1-Q4
    "#": {
        r"(?<=\b[A-G])#(?!\w)": "sharp",
        r"(?<=[Nn]umber )#(?=\w)": "",
        r"#(?![\dA-Fa-f]{6}\b(?<!\d{6}))(?=(?:[A-Z]+-?)?\d++(?![#*]))": "number",
        r"#(?= of\b)|(?<=\w )#(?= \d|:| is\b)|(?<=\w)#(?= \d)": "number",
        r"(?<!\w)#(?=[A-Za-z]{2})(?![A-Fa-f]*\d)": "hashtag",
    },
    # A path through menus, and a flourish.
    **{sign: {rf"(?<=\w ){sign}(?= [A-Z]\w)": ","} for sign in ">›»"},
    **{sign: {r"(?<=[a-z!])~+(?![\w/])(?! ?[-$£€]?\d)": ""} for sign in ("~", "~~")},
}
FORMS: dict[str, tuple[Class, ...]] = {
    first: tuple(form(*entry) for entry in forms.items()) for first, forms in _FORMS.items()
}
