"""The CPU time that it takes to read one sentence. Each median must be under a millisecond.

python benchmarks/text_speed.py

Every "9" in a sentence is a new random digit at each reading, so that no number is spelled from a
cache more often than it would be in a busy server.
"""

import random
import re
import statistics
import sys
import time

from legato.text.reading import Reader

TARGET_MS = 1.0
READINGS = 300
SENTENCES = {
    "Prose": (
        "en",
        "We left the house before the sun came up and walked down the lane past the mill and over "
        "the bridge, where the river runs fast after rain, and then we climbed the long hill.",
    ),
    "Markup": (
        "en",
        "- **Step 9:** read [the guide](https://example.com/a) &amp; solve $9x + 9 = \\frac{1}{2}$ "
        "<b>first</b> [1] 🎉",
    ),
    "Banking": (
        "en",
        "Your balance is $9,999.99 as of 03/14/2099 at 9:19 p.m., after a 9.9% fee of $99.99 on "
        "the card ending in 9999; call 555-0199 by March 19th.",
    ),
    "Travel": (
        "en",
        "Flight UA 9999 leaves Gate B99 at 09:19 on Fri, Mar 19, lands 9h 19m later, and allows "
        "99 kg/99 lb in 99 x 99 x 99 cm for €999–€1,999.",
    ),
    "20 figures": (
        "en",
        "In 1999, 999,999 people paid $999.99 for 9.9 kg at 99°F on 9/19/2099 at 9:19, 99% of "
        "9,999,999, while 99-999 ran 999 km in 9h 19m, 9 1/2 ate 999 g, the 99th won £9.9m, and "
        "999-999-9999 or code 999999 gave 9 × 9.",
    ),
    "German": (
        "de",
        "Am 19.10.1999 um 19:19 Uhr zahlten 9.999 Kunden ca. 999,99 € für 99,9 kg, also 99 % "
        "mehr als die 999.999 € vom 19. Mai.",
    ),
    "Spanish": (
        "es",
        "El 19/10/2099 a las 9:19, 9.999 personas pagaron 999,99 € por 99,9 kg, un 99 % más que "
        "los 999.999 € del siglo XX.",
    ),
    "Chinese": (
        None,
        "2099年9月19日9:19，共有9,999名顾客以￥999.99的价格买了99.9kg，比去年多99%，详情请拨打13999999999。",
    ),
    "Japanese": (
        None,
        "2099年9月19日の9:19に、9,999人のお客様が¥9,999で99.9kgを購入し、昨年より99%増えました。",
    ),
    "Korean": (
        None,
        "2099년 9월 19일 9:19에 고객 99명이 ₩99,999에 99.9kg을 샀고, 작년보다 99% 늘었습니다.",
    ),
    "Russian": (
        None,
        "К 19.09.2099 в 9:19 около 9 999 человек заплатили 999,99 ₽ за 99,9 кг, на 99% больше, "
        "чем в 1999 году.",
    ),
    "Hindi": (
        None,
        "19/09/2099 को 9:19 बजे 9,999 लोगों ने 99.9 kg के लिए ₹9,99,999 दिए, जो 1999 से 99% अधिक है।",
    ),
}


def milliseconds(language, sentence, pick):
    text = re.sub("9", lambda _: pick("123456789"), sentence)
    reader = Reader(language=language)
    start = time.thread_time()
    reader.read(text)
    return (time.thread_time() - start) * 1e3


def main():
    pick, slowest = random.Random(0).choice, 0.0
    print("| Sentence | Characters | Median, ms | 95th percentile, ms |\n|---|---|---|---|")
    for name, (language, sentence) in SENTENCES.items():
        times = [milliseconds(language, sentence, pick) for _ in range(READINGS)]
        median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"| {name} | {len(sentence)} | {median:.2f} | {high:.2f} |")
        slowest = max(slowest, median)
    if slowest >= TARGET_MS:
        sys.exit(f"missed the target of {TARGET_MS:g} ms")


if __name__ == "__main__":
    main()
