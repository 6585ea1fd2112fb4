"""Seeded texts in several scripts, with all kinds of punctuation, for the tests of metrics."""

from random import Random

WORDS = {
    "english": "The Mill isn't cannot St. Ives U.S. Inc. Mr. O'Neil family-friendly it's £20-25 "
    "4.5/5 1,000 10:30 0 1/2 AT&T a.m. No. 5 www.mill.com &amp; <b> serves food dogs'",
    "french": "Le café d'Été l'homme aujourd'hui qu'il œuvre Ça près du théâtre 20 €",
    "russian": "Мельница Это дёшево рядом с рекой г. Москва из-за № 0 5",
    "greek": "Ο μύλος είναι φθηνός κοντά στο ποτάμι",
    "hindi": "यह किताब सस्ती है नदी के पास रेस्तराँ । १२",
    "tamil": "இந்த உணவகம் மலிவானது ஆற்றின் அருகில் உள்ளது",
    "arabic": "المطعم رَخِيص قرب النهر ، ؟ ١٢",
    "korean": "식당은 강 근처에 있고 저렴한 음식을 제공합니다",
    "chinese": "老码头 餐厅 位于 河边 供应 便宜的 泰国菜 ， 。 Aromi",
    "japanese": "この レストラン は 川の 近く にあり 安い 料理を 出します 、 。",
    "thai": "ร้านอาหาร นี้ อยู่ ใกล้ แม่น้ำ ราคา ถูก มาก",
}
UNSPACED = ("chinese", "japanese", "thai")
PUNCTUATION = [*".,!?;:'\"()[]{}-/%$#&*+=@_|’‘“”«»„–—…°²½₹\xa0\xad😀", "...", "--", "?!", ":)"]


def pairs_in(language, count=12):
    """Outputs that are edits of their first reference, each with one to four references."""
    random = Random(language)
    vocabulary = WORDS[language].split()
    joint = "" if language in UNSPACED else " "

    def word():
        chosen = random.choice(vocabulary)
        if random.random() < 0.25:
            mark = random.choice(PUNCTUATION)
            return random.choice([chosen + mark, mark + chosen])
        return chosen

    def edited(words):
        return joint.join(each if random.random() < 0.8 else word() for each in words)

    pairs = []
    for _ in range(count):
        words = [word() for _ in range(random.randint(6, 10))]
        references = [edited(words) for _ in range(random.randint(1, 4))]
        pairs.append((edited(words[random.randrange(2) :]), references))
    return pairs


def jumbles(count):
    """Words of every script, run together with punctuation."""
    random = Random(0)
    words = " ".join(WORDS.values()).split()
    texts = []
    for _ in range(count):
        kinds = random.choices([words, PUNCTUATION, [" "]], [5, 4, 2], k=random.randint(1, 8))
        texts.append("".join(map(random.choice, kinds)))
    return texts
