"""Figures and signs in Han characters, for Mandarin and Cantonese. The session leaves them be."""

import re
import unicodedata
from collections.abc import Callable


def _table(pairs: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in pairs.split())


GREEK = _table(
    "α:阿尔法 β:贝塔 γ:伽玛 Γ:伽玛 δ:德尔塔 Δ:德尔塔 ε:艾普西龙 ζ:捷塔 η:依塔 θ:西塔 Θ:西塔 "
    "ι:艾欧塔 κ:喀帕 λ:拉姆达 Λ:拉姆达 μ:缪 ν:拗 ξ:克西 Ξ:克西 ο:欧米克伦 π:派 Π:派 ρ:肉 "
    "σ:西格玛 ς:西格玛 Σ:西格玛 τ:套 υ:宇普西龙 φ:服艾 Φ:服艾 χ:器 ψ:普赛 Ψ:普赛 ω:欧米伽 Ω:欧米伽"
)
_UNITS = _table(
    "km/h:千米每小时 m/s:米每秒 km²:平方千米 cm²:平方厘米 cm2:平方厘米 cm³:立方厘米 cm3:立方厘米 "
    "m²:平方米 m2:平方米 m³:立方米 m3:立方米 km:千米 cm:厘米 mm:毫米 kg:千克 mg:毫克 ml:毫升 "
    "mL:毫升 ms:毫秒 min:分钟 db:分贝 dB:分贝 °C:度 ℃:度 °F:华氏度 ℉:华氏度 °:度 ㎡:平方米 "
    "㎏:千克 ㎞:千米 ㎝:厘米 m:米 g:克 h:小时 s:秒"
)
# The longest is first.
UNIT = f"(?:{'|'.join(_UNITS)})(?![A-Za-z])"
_CURRENCIES = _table("$:美元 ¥:元 ￥:元 €:欧元 £:英镑")
_SIGNS = _table("+:加 ×:乘 ÷:除 =:等于 &:和 ≈:约等于 ≥:大于等于 ≤:小于等于 ±:正负 〇:零") | GREEK
# Before one of these a figure is an amount, however long, and 2 is 两.
_COUNTED = (
    "(?:[多余几+]?(?:小时|公[里斤分顷]|[美欧日港]元|英[镑里尺寸]|[毫厘微纳][米克升秒]|立方|"
    "[十百千万亿个位名人口户家只头匹条尾峰张片面幅页本册篇首封份件套双对副台部辆架艘列座栋幢间层"
    "所处块元角毛分秒时天日夜周月季年岁代世次回趟场遍顿轮届期项例种类批群队组排行段节课句字步倍"
    "米里尺寸丈亩平方克斤两吨升斗瓶杯碗盘碟盒箱袋包桶罐壶盆锅篮笼颗粒枚根支枝棵株朵把串堆捆束"
    "点道扇床顶门票笔股集章卷局]))"
)
_DIGITS = str.maketrans("0123456789.", "零一二三四五六七八九点")
_PLACES = ((8, "亿"), (4, "万"), (3, "千"), (2, "百"), (1, "十"))
_MOST_DIGITS = 16
_AMOUNT = r"(?<!\d)(?:\d{1,3}(?:,\d{3})+(?!\d)|\d++)(?:\.\d++)?+"
_CLOCK = r"(?<![\d:])([01]?\d|2[0-4])[:：]([0-5]\d)(?:[:：]([0-5]\d))?(?!\d)"


def spell_out(text: str) -> str:
    for pattern, say in _RULES:
        text = pattern.sub(say, text)
    return text


def _cardinal(value: int) -> str:
    """With 一十 for ten, as it is inside a longer number."""
    for zeros, name in _PLACES:
        high, low = divmod(value, 10**zeros)
        if high:
            gap = "零" * (low < 10 ** (zeros - 1))
            return _cardinal(high) + name + (gap + _cardinal(low) if low else "")
    return str(value).translate(_DIGITS)


def _amount(written: str) -> str:
    whole, point, decimals = written.replace(",", "").partition(".")
    if len(whole) > _MOST_DIGITS:
        return (whole + point + decimals).translate(_DIGITS)
    said = re.sub("^一十", "十", _cardinal(int(whole)))
    return said + re.sub("0+$", "0", point + decimals).translate(_DIGITS)


def _code(written: str) -> str:
    return written.translate(_DIGITS).replace("一", "幺")


def _phone(found: re.Match[str]) -> str:
    return "，".join(map(_code, re.findall(r"\d+", found[0])))


def _date(found: re.Match[str]) -> str:
    year, _, month, day = found.groups()
    return f"{year.translate(_DIGITS)}年{_amount(month)}月{_amount(day)}日"


def _years(found: re.Match[str]) -> str:
    return "到".join(found.groups()).translate(_DIGITS)


def _time(found: re.Match[str]) -> str:
    hour, minute, second = found.groups("00")
    said = ("两" if int(hour) == 2 else _amount(hour)) + "点"
    if (minute, second) == ("30", "00"):
        return said + "半"
    for part, name in (minute, "分"), (second, "秒"):
        if part != "00":
            said += "零" * part.startswith("0") + _amount(part) + name
    return said


def _count(found: re.Match[str]) -> str:
    before, after = found.string[: found.start()], found.string[found.end() :]
    is_rank = before.endswith("第") or re.match("[月日两]|年级", after)
    return "两" if found[0] == "2" and not is_rank else _amount(found[0])


def _bare(found: re.Match[str]) -> str:
    """With nothing to count, three digits or more are a code, unless they are round."""
    is_code = re.fullmatch(r"0\d+|\d{3,}(?<!00)", found[0])
    return _code(found[0]) if is_code else _amount(found[0])


def _numeral(found: re.Match[str]) -> str:
    """Such as ① and ½."""
    if (value := unicodedata.numeric(found[0], None)) is None:
        return found[0]
    return (
        _amount(f"{value:.0f}") if value.is_integer() else unicodedata.normalize("NFKC", found[0])
    )


def _range(found: re.Match[str]) -> str:
    return f"{_amount(found[1])}到{found[2]}{_amount(found[3])}"


def _share(found: re.Match[str]) -> str:
    amounts = "到".join(map(_amount, re.findall(_AMOUNT, found[0])))
    return ("百分之" if found[0].endswith("%") else "千分之") + amounts


# The more particular a pattern, the sooner it applies.
_PATTERNS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?<!\d) | (?!\d)", ""),
    ("[−–]", "-"),
    ("[①-⒛❶-➓¼-¾⅐-⅞₀-₉]", _numeral),
    (rf"(?<=\d){UNIT}", lambda m: _UNITS[m[0]]),
    ("[⁰¹²³⁴-⁹]+", lambda m: f"的{unicodedata.normalize('NFKC', m[0])}次方"),
    (rf"([$¥￥€£])({_AMOUNT}[万亿]*)(?:[美欧]?元)?", lambda m: m[2] + _CURRENCIES[m[1]]),
    # Dates and times
    (r"(?<!\d)(\d{4})([-/.])(0?[1-9]|1[0-2])\2(0?[1-9]|[12]\d|3[01])(?!\.?\d)[日号]?", _date),
    (rf"(?<!\d)((?:19|20)\d\d)[-~～—]((?:19|20)\d\d)(?:(?=年)|(?!\d|{_COUNTED}))", _years),
    (r"(?<=[:：]\d\d)[-~～](?=\d\d?[:：]\d\d)|(?<=[%度米克升秒])[~～](?=-?\d)", "至"),
    (r"(?<=([%年月日号点元度米万亿]))[-~～](?=[\d.]+\1)", "到"),
    (r"(?<![\d.])(?:[12]\d{3}|0\d|\d\d(?=年\d\d?月))(?=年)", lambda m: m[0].translate(_DIGITS)),
    (_CLOCK, _time),
    # Telephones, sums and versions
    (rf"(?<![\d.])(?:\+?86[ -]?)?1[3-9]\d[ -]?\d{{4}}[ -]?\d{{4}}(?!\d|{_COUNTED})", _phone),
    (r"(?<=[\d)])[-*](?=\d[-+×÷*\d.()]*=)", lambda m: "减" if m[0] == "-" else "乘"),
    (r"(?<![\d.])(?:0\d{2,3}-\d{7,8}|\d+(?:-\d+){2,})(?!\d)", _phone),
    (r"(?<![\d.])\d+(?:\.\d+){2,}", lambda m: m[0].translate(_DIGITS)),
    # Amounts
    (rf"(?<![\d%])-(?={_AMOUNT}(?:摄氏)?度)", "零下"),
    (r"(?<![\d%])-(?=\d)", "负"),
    (rf"{_AMOUNT}(?:[-~～]{_AMOUNT})?[%‰]", _share),
    (rf"({_AMOUNT})[-~～](负?)({_AMOUNT})", _range),
    (r"(?<!\d)(\d+)[/⁄](\d+)", lambda m: f"{_amount(m[2])}分之{_amount(m[1])}"),
    (rf"({_AMOUNT})[:：]({_AMOUNT})", lambda m: f"{_amount(m[1])}比{_amount(m[2])}"),
    (rf"{_AMOUNT}(?={_COUNTED})", _count),
    (rf"(?<=[第负+×÷=减乘]){_AMOUNT}|{_AMOUNT}(?=[+×÷=减乘度]|摄氏)", lambda m: _amount(m[0])),
    (rf"(?<=[一二两三四五六七八九十百千万亿])\+(?![一二两三四五六七八九十])(?={_COUNTED})", "多"),
    (_AMOUNT, _bare),
    ("(?<=[元块米里克吨升次个人字转])/", "每"),
    (f"[{''.join(_SIGNS)}]", lambda m: _SIGNS[m[0]]),
]
_RULES = [(re.compile(pattern), say) for pattern, say in _PATTERNS]
