"""The little that CLDR does not say about a language. An entry here adds the language."""

from dataclasses import dataclass, field

from ..lexicon import table

SIGNS = ("+", "−", "×", "÷", "=", "<", ">", "~", "&", "±", "@")


@dataclass(frozen=True, slots=True)
class Grammar:
    """Fields given as raw strings are patterns. A form is the end of a CLDR rule set's name."""

    signs: str  # the names of SIGNS, in order
    bounds: tuple[str, str]  # "<" and ">" with nothing on their left
    points: tuple[str, str]  # the decimal comma, and the point of regions that write one
    to: str  # in a range
    per: str  # in a rate
    periods: str  # words that a count may be "per"
    times: tuple[str, str]  # "1x" and "3x"
    noun: str  # a word that a number before it may be counting
    cents: str  # "18,40 €"
    hundredths: dict[str, str]  # singular and plural, by currency
    hour: str  # "14:00"
    minutes: str  # "14:30"
    clock_word: str  # the written mark of a time
    feminine: str  # nouns, in lower case
    scales: str  # the nouns for a million and more
    half: tuple[str, ...]  # "1/2" before a masculine, a feminine and a neuter noun
    and_a_half: str  # "2 1/2", of ``whole``
    parts: dict[str, str]  # a third and a quarter, where they are no ordinals
    numbered: str  # words after which a Roman numeral is a plain number
    abbreviations: dict[str, str]  # less their last dots
    ordinal_rulers: int = 0  # the last ruler of a name who is counted by ordinals
    hour_lead: str = "(?!)"  # words after which a number is an hour
    clipped_ordinal: str = "ordinal-masculine"  # the form before a masculine noun
    neuter: str = "(?!)"  # nouns, before which a half has a third form
    full_one: str = "(?!)"  # masculine nouns before which "1" keeps its whole form
    elided_one: str = ""  # "1" before a feminine noun's vowel
    of: str = ""  # between those and a unit
    elided_of: str = ""  # the same before a vowel
    clock_lead: str = "(?!)"  # words after which "9.30" is a time
    dative_lead: str = "(?!)"  # words after which "1" is declined
    dotted_times: bool = False  # "9.30" is one too, before the clock's word
    one: str = ""  # how "1" is written, if CLDR's word would be read as the article
    in_hundreds: bool = False  # 1200 is "twelve hundred", whatever it counts
    plural_parts: bool = True  # "2/3" is two "thirds"
    ruler_article: str = ""  # before the ordinal in "Willem III"
    units: dict[str, str] = field(default_factory=dict)  # singular and plural, over CLDR's
    year_form: str = "numbering"
    first_day: str = "numbering"  # the form of a month's first day
    ordinal_form: str = "ordinal-masculine"  # where nothing shows the gender
    hour_form: str = "cardinal-feminine"
    paired_decimals: bool = True  # 3,14 ends in "fourteen"
    head: int = 0  # which word of a currency's name is the noun
    ordinal_marks: dict[str, str] = field(default_factory=dict)  # the form after each mark
    ordinal_leads: dict[str, str] = field(default_factory=dict)  # of "3.", by the words before


GRAMMARS = {
    "de": Grammar(
        signs="plus,minus,mal,geteilt durch,gleich,kleiner als,größer als,etwa,und,plus minus,at",
        bounds=("weniger als", "mehr als"),
        points=("Komma", "Komma"),
        paired_decimals=False,
        ordinal_form="ordinal",
        to="bis",
        per="pro",
        periods=r"Tag|Woche|Monat|Jahr|Stunde|Minute|Nacht|Person",
        times=("Mal", "Mal"),
        noun=r"[A-ZÄÖÜ]\w+",
        cents="{whole} {cents}",
        hundredths={"EUR": "Cent Cent", "USD": "Cent Cent", "CHF": "Rappen Rappen"},
        hour="{hour} Uhr",
        minutes="{hour} Uhr {minute}",
        clock_word=r"Uhr",
        dotted_times=True,
        half=("ein halber", "eine halbe", "ein halbes"),
        neuter=r"kilo|.*gramm|pfund|jahr|glas|prozent|stück|brot|dutzend|.*chen",
        and_a_half="{whole}einhalb",
        parts={},
        numbered=r"Kapitel|Teil|Band|Akt|Buch|Abschnitt|Artikel|Phase|Stufe|Typ|Klasse|Anlage|SGB",
        abbreviations=table(
            "bzgl=bezüglich, bzw=beziehungsweise, ca=circa, evtl=eventuell, ggf=gegebenenfalls, "
            "inkl=inklusive, exkl=exklusive, zzgl=zuzüglich, abzgl=abzüglich, usw=und so weiter, "
            "etc=et cetera, vgl=vergleiche, gem=gemäß, lt=laut, mtl=monatlich, tägl=täglich, "
            "max=maximal, mind=mindestens, z. B=zum Beispiel, d. h=das heißt, u. a=unter anderem, "
            "z. T=zum Teil, u. U=unter Umständen, i. d. R=in der Regel, v. a=vor allem, "
            "v. Chr=vor Christus, n. Chr=nach Christus, Nr=Nummer, Dr=Doktor, Prof=Professor, "
            "Hr=Herr, Str=Straße, Tel=Telefon, Abs=Absatz, MwSt=Mehrwertsteuer, Std=Stunden, "
            "bspw=beispielsweise, z. Hd=zu Händen, einschl=einschließlich"
        ),
        feminine=r".*(?:[^g]e|ung|heit|keit|schaft|ion|tät|zahl|zeit|nacht|person|mail|tür|frage)",
        scales=r"Million(?:en)?|Milliarden?|Billion(?:en)?",
        hour_form="cardinal-masculine",
        dative_lead=r"in|mit|nach|seit|vo[nr]|zu|bei|aus|ab",
        year_form="numbering-year",
        head=-1,
        ordinal_leads={
            r"(?:in|an|auf|bei|mit|nach|seit|von|vor|zu|aus|ab)\sder|[aiv]o?m|zu[mr]|beim|de[mns]"
            r"|ab|bis|seit|(?:[msd]ein|ihr|unser)e[mnrs]": "ordinal-n",
            r"der|die|das|ins|jede[rs]?|(?:[msd]?ein|ihr|unser)e": "ordinal",
        },
    ),
    "es": Grammar(
        signs="más,menos,por,entre,igual a,menor que,mayor que,aproximadamente,y,más menos,arroba",
        bounds=("menos de", "más de"),
        points=("coma", "punto"),
        to="a",
        per="por",
        periods=r"día|semana|mes|año|hora|minuto|noche|persona",
        times=("vez", "veces"),
        noun=r"(?!(?:para|por|con|del|más|menos|entre|igual|menor|mayor|que|hasta|son|las?|los)\b)"
        r"[^\W\d]{3,}",
        cents="{whole} con {cents}",
        hundredths={"EUR": "céntimo céntimos"}
        | dict.fromkeys(("USD", "MXN", "ARS", "COP"), "centavo centavos"),
        hour="{hour}",
        minutes="{hour} y {minute}",
        clock_word=r"h(?:oras|rs)?",
        hour_lead=r"las?",
        half=("medio", "media"),
        and_a_half="{whole} y {half}",
        parts={"3": "tercio"},
        numbered=r"siglos?|capítulo|tomo|parte|acto|libro|título|artículo|fase|tipo|volumen",
        ordinal_rulers=10,
        clipped_ordinal="ordinal-masculine-adjective",
        abbreviations=table(
            "Sr=señor, Sra=señora, Srta=señorita, Dr=doctor, Dra=doctora, Ud=usted, Uds=ustedes, "
            "EE. UU=Estados Unidos, pág=página, núm=número, n.º=número, nº=número, Av=avenida, "
            "Avda=avenida, aprox=aproximadamente, etc=etcétera, p. ej=por ejemplo, tel=teléfono, "
            "a. C=antes de Cristo, d. C=después de Cristo, dpto=departamento"
        ),
        feminine=r"(?!(?:día|mapa|idioma|problema|sistema|programa|tema|planeta)s?\Z)"
        r".*(?:as?|[cs]ión|[cs]iones|dad(?:es)?)|vez|veces|(?:noche|clase|calle|parte|llave)s?"
        r"|mujer(?:es)?|(?:mano|foto|moto|tarde)s?|imagen|imágenes",
        scales=r"millón|millones|billón|billones",
        of="de ",
        ordinal_marks={
            r"\.?º|[rdtmvn]o\b": "ordinal-masculine",
            r"\.?ª|[rdtmvn]a\b": "ordinal-feminine",
            r"\.?(?:er\b|ᵉʳ)": "ordinal-masculine-adjective",
        },
    ),
    "fr": Grammar(
        signs="plus,moins,fois,divisé par,égale,inférieur à,supérieur à,environ,et,plus ou moins,"
        "arobase",
        bounds=("moins de", "plus de"),
        points=("virgule", "virgule"),
        to="à",
        per="par",
        periods=r"jour|semaine|mois|an|heure|minute|nuit|personne",
        times=("fois", "fois"),
        noun=r"[^\W\d]{3,}",
        cents="{whole} {cents}",
        hundredths=dict.fromkeys(("EUR", "CHF"), "centime centimes")
        | dict.fromkeys(("USD", "CAD"), "cent cents"),
        hour="{hour} {hours}",
        minutes="{hour} {hours} {minute}",
        clock_word=r"h(?:eures?)?",
        half=("un demi", "une demi"),
        and_a_half="{whole} et demi",
        parts={"3": "tiers", "4": "quart"},
        numbered=r"chapitre|tome|partie|acte|livre|titre|article|phase|type|volume|scène",
        ordinal_rulers=1,
        abbreviations=table(
            "M=monsieur, MM=messieurs, Mme=madame, Mmes=mesdames, Mlle=mademoiselle, Dr=docteur, "
            "n°=numéro, nº=numéro, env=environ, p. ex=par exemple, c.-à-d=c'est-à-dire, "
            "etc=et cetera, av=avenue, bd=boulevard, tél=téléphone, av. J.-C=avant Jésus-Christ, "
            "apr. J.-C=après Jésus-Christ"
        ),
        feminine=r"(?:heure|minute|.*seconde|semaine|année|personne|page|nuit|place|chambre|livre"
        r"|roupie|tonne|.*calorie|.*[ts]ion|.*ette|.*[ae]nce|.*ure|.*ité|pièce|étoile|fois"
        r"|.*aison|.*ée(?<!musée)(?<!lycée)|.*[ie]lle|.*nde(?<!monde)|table|carte|tasse|boîte)s?",
        scales=r"millions?|milliards?",
        of="de ",
        elided_of="d'",
        first_day="ordinal-masculine",
        ordinal_marks={
            r"(?:er|e|ème|eme|ᵉʳ|ᵉ)\b": "ordinal-masculine",
            r"(?:re|ère|ere|ʳᵉ)\b": "ordinal-feminine",
        },
    ),
    "it": Grammar(
        signs="più,meno,per,diviso,uguale a,minore di,maggiore di,circa,e,più o meno,chiocciola",
        bounds=("meno di", "più di"),
        points=("virgola", "virgola"),
        to="a",
        per="per",
        periods=r"giorno|settimana|mese|anno|ora|minuto|notte|persona",
        times=("volta", "volte"),
        noun=r"(?!(?:per|più|meno|diviso|uguale|minore|maggiore|con|che|(?:de|a|da|ne|su)l\w*)\b)"
        r"[^\W\d]{3,}",
        cents="{whole} e {cents}",
        hundredths=dict.fromkeys(("EUR", "USD", "CHF"), "centesimo centesimi"),
        hour="{hour}",
        minutes="{hour} e {minute}",
        clock_word=r"h",
        half=("mezzo", "mezza"),
        and_a_half="{whole} e {half}",
        parts={},
        numbered=r"capitolo|tomo|parte|atto|libro|titolo|articolo|fase|tipo|volume|canto",
        ordinal_rulers=99,
        full_one=r"s[^aeiouàèéìòù].*|(?:z|gn|ps|pn|x|y|i[aeou]).*",
        elided_one="un'",
        abbreviations=table(
            "sig=signor, sig.ra=signora, dott=dottor, dott.ssa=dottoressa, prof=professor, "
            "ing=ingegner, avv=avvocato, ecc=eccetera, pag=pagina, tel=telefono, ca=circa, "
            "ad es=ad esempio, a.C=avanti Cristo, d.C=dopo Cristo"
        ),
        clock_lead=r"d?alle|ore|sono\sle",
        feminine=r"(?!(?:problema|sistema|programma|tema|chilowattora)\Z).*(?:a|ione|tà)|notte|chiave|classe|parte",
        scales=r"milion[ei]|miliard[oi]",
        of="di ",
        first_day="ordinal-masculine",
        ordinal_marks={r"º|°(?=\s[^\W\d]{3})": "ordinal-masculine", r"ª": "ordinal-feminine"},
    ),
    "nl": Grammar(
        signs="plus,min,keer,gedeeld door,is,kleiner dan,groter dan,ongeveer,en,plusminus,"
        "apenstaartje",
        bounds=("minder dan", "meer dan"),
        points=("komma", "komma"),
        one="één",
        in_hundreds=True,
        to="tot",
        per="per",
        periods=r"dag|week|maand|jaar|uur|minuut|nacht|persoon",
        times=("keer", "keer"),
        noun=r"(?!(?:van|voor|naar|met|tot|het|een|plus|min|keer\s\d)\b)[^\W\d]{3,}",
        cents="{whole} {cents}",
        hundredths=dict.fromkeys(("EUR", "USD"), "cent cent"),
        hour="{hour} uur",
        minutes="{hour} uur {minute}",
        clock_word=r"uur|u",
        clock_lead=r"om|rond|omstreeks",
        dotted_times=True,
        half=("een halve", "een halve", "een half"),
        neuter=r"|uur|jaar|procent|pond|ons|glas|brood|ei|pak|dozijn|miljoen|miljard|.*je",
        and_a_half="{whole} en {half}",
        parts={},
        plural_parts=False,
        numbered=r"hoofdstuk|deel|akte|boek|artikel|fase|type|klasse|bijlage",
        ordinal_rulers=99,
        ruler_article="de ",
        abbreviations=table(
            "bijv=bijvoorbeeld, ca=circa, enz=enzovoort, etc=et cetera, "
            "incl=inclusief, excl=exclusief, evt=eventueel, max=maximaal, nr=nummer, "
            "blz=bladzijde, t/m=tot en met, dhr=de heer, mevr=mevrouw, prof=professor, "
            "d.w.z=dat wil zeggen, o.a=onder andere, i.p.v=in plaats van, i.v.m=in verband met, "
            "m.b.t=met betrekking tot, t.o.v=ten opzichte van, z.s.m=zo snel mogelijk, "
            "a.u.b=alstublieft, v. Chr=voor Christus, n. Chr=na Christus"
        ),
        feminine="(?!)",
        scales=r"miljoen|miljard|biljoen",
        head=-1,
        units={"°": "graad,graden", "u": "uur,uur", "km/u": "kilometer per uur,kilometer per uur"},
        ordinal_marks={r"(?:ste|de|e)\b": "ordinal"},
    ),
    "pt": Grammar(
        signs="mais,menos,vezes,dividido por,igual a,menor que,maior que,cerca de,e,mais ou menos,"
        "arroba",
        bounds=("menos de", "mais de"),
        points=("vírgula", "vírgula"),
        to="a",
        per="por",
        periods=r"dia|semana|mês|ano|hora|minuto|noite|pessoa",
        times=("vez", "vezes"),
        noun=r"(?!(?:para|pel[ao]s?|das?|nas?|vezes\s\d|era|está|fica|agora)\b)[^\W\d]{3,}",
        cents="{whole} e {named}",
        hundredths={"EUR": "cêntimo cêntimos"} | dict.fromkeys(("BRL", "USD"), "centavo centavos"),
        hour="{hour} {hours}",
        minutes="{hour} {hours} e {minute}",
        clock_word=r"h(?:oras?)?",
        hour_lead=r"às?|das?",
        half=("meio", "meia"),
        and_a_half="{whole} e {half}",
        parts={"3": "terço"},
        numbered=r"séculos?|capítulo|tomo|parte|ato|livro|título|artigo|fase|tipo|volume",
        ordinal_rulers=10,
        abbreviations=table(
            "Sr=senhor, Sra=senhora, Dr=doutor, Dra=doutora, Av=avenida, pág=página, nº=número, "
            "n.º=número, aprox=aproximadamente, etc=et cetera, p. ex=por exemplo, tel=telefone, "
            "a.C=antes de Cristo, d.C=depois de Cristo"
        ),
        feminine=r"(?!(?:dia|mapa|idioma|problema|sistema|tema|planeta|.*grama)s?\Z)"
        r".*(?:as?|ção|ções|dades?|agem|agens)|vez(?:es)?|(?:noite|parte|chave)s?|mulher(?:es)?",
        scales=r"[mb]ilh(?:ão|ões)",
        of="de ",
        first_day="ordinal-masculine",
        ordinal_marks={r"\.?º": "ordinal-masculine", r"\.?ª": "ordinal-feminine"},
    ),
}
