"""A simulated newsroom: Japanese headlines whose terms follow from the prices.

A headline is a lead, which says how the index stands, and a detail: an amount or a reason.
Three things keep the terms from being a plain function of the model's input. The writer may
have looked at the price some minutes before filing; a move near zero may be called either way
or not at all; and some headlines use words that are in no rule.

Phrases are written with their tokens separated by spaces.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from orchestrator.corpora.market.simulator.prices import HOUR
from orchestrator.corpora.market.tags import nearest_tag, tag, tag_values
from trainable.metrics.text import Tokens

OPEN = 9 * HOUR
MORNING_CLOSE = 11 * HOUR + 30
AFTERNOON_OPEN = 12 * HOUR + 30
CLOSE = 15 * HOUR
FLAT = 0.001
"""A move under this share of the price may be called no move."""
WIDE = 0.015

SUBJECTS = {
    OPEN: ["日経平均 、 {} で 始まる", "{} で 始まる 東京市場", "東証 寄り付き 、 {}"],
    MORNING_CLOSE: ["{} で 前引け の 日経平均", "東証 前引け 、 {}", "午前 の 日経平均 は {}"],
    AFTERNOON_OPEN: ["東証 後場 寄り 、 {}", "{} で 始まる 後場"],
    CLOSE: ["日経平均 大引け 、 {}", "{} で 終え た 日経平均", "東証 大引け 、 {}"],
}
"""Leads for the minutes after each of these times, the commonest first."""
TRENDS = {
    (True, True): "続伸",
    (True, False): "反発",
    (False, True): "反落",
    (False, False): "続落",
}
"""The term for whether the index is up today, and whether it was up yesterday."""
PLAIN_WORDS = {
    True: ["上昇", "堅調", "値上がり", "しっかり", "強含み", "高値圏"],
    False: ["下落", "軟調", "値下がり", "さえない", "弱含み", "安値圏"],
}
FLAT_WORDS = ["小動き", "もみ合い", "一進一退", "横ばい", "膠着"]
SECTORS = (
    "輸出 銀行 自動車 電機 半導体 不動産 商社 鉄鋼 海運 保険 証券 医薬品 小売 食品 通信 機械 "
    "建設 化学 精密 電力 鉄道 空運 石油 非鉄 内需 資源 素材 金融 ハイテク 値がさ 主力 中小型 "
    "ゲーム 繊維 造船 紙パルプ 水産 倉庫 ガス ゴム"
)
EVENTS = (
    "決算 日銀会合 米雇用統計 FOMC 政策 景気 中国指標 欧州情勢 原油相場 金利動向 短観 GDP 選挙 "
    "増税 業績 配当 物価統計 機械受注 貿易統計 米小売統計 補正予算 首脳会談 通商交渉 財政問題 "
    "格付け 議会証言 追加緩和 規制改革 設備投資 個人消費"
)
TRADERS = "海外勢 個人 機関投資家 短期筋 年金 投信 ファンド 国内勢 欧州勢 事業法人"
REASONS = {
    True: [
        "{sector} 株 に 買い",
        "{event} へ の 期待 で 買い 先行",
        "{trader} の 買い が 支え",
        "{sector} 株 や {other} 株 が 上昇",
        "{event} を 好感 、 {sector} 株 が けん引",
        "先物 に {trader} の 買い戻し",
    ],
    False: [
        "{sector} 株 に 売り",
        "{event} へ の 警戒 で 売り 先行",
        "{trader} の 売り が 重荷",
        "{sector} 株 や {other} 株 が 下落",
        "{event} を 嫌気 、 {sector} 株 が 重い",
        "先物 に {trader} の 利益 確定 売り",
    ],
}
EFFECTS = {
    True: ["を 好感", "で 買い 優勢", "が 追い風"],
    False: ["を 嫌気", "で 売り 優勢", "が 逆風"],
}
WAITING = ["{event} 控え 様子見", "{event} を 見極め たい と の 声", "{trader} の 売買 は 低調"]


class Situation(NamedTuple):
    """What the writer sees. Moves are shares of the price."""

    minute: int
    """The minute of the day."""
    price: float
    filed_price: float
    """The price by the time of filing, against which numbers are tagged."""
    earlier_price: float
    """The price half an hour before."""
    previous_close: float
    previous_move: float
    american_move: float
    dollar_move: float


class HouseStyle(NamedTuple):
    term_rate: float
    """How often the lead uses a crucial term."""
    amount_rate: float
    """How often such a lead is followed by the amount in yen."""
    aside_rate: float
    """How often a further remark is added."""


def write_headline(seen: Situation, style: HouseStyle, random: Random) -> Tokens:
    move = seen.price / seen.previous_close - 1
    flat = abs(move) < FLAT and random.random() < 0.5
    uses_term = not flat and random.random() < style.term_rate

    lead = _lead(seen, move, random, flat=flat, uses_term=uses_term)
    if flat:
        detail = _reason(WAITING, random)
    elif uses_term and random.random() < style.amount_rate:
        detail = _amount(seen, random)
    else:
        detail = _cause(seen, move > 0, random, may_use_term=uses_term)
    if random.random() < style.aside_rate:
        detail += ["、", *_reason(WAITING if flat else REASONS[move > 0], random)]
    return (*lead, "\u3000", *detail)


def _lead(
    seen: Situation, move: float, random: Random, *, flat: bool, uses_term: bool
) -> list[str]:
    up = move > 0
    session = next((start for start in SUBJECTS if 0 <= seen.minute - start < 20), None)
    if flat:
        state = _favourite(FLAT_WORDS, random)
    elif not uses_term:
        state = _favourite(PLAIN_WORDS[up], random)
    elif session is None and random.random() < 0.55:
        widening = abs(move) > abs(seen.earlier_price / seen.previous_close - 1)
        verbs = ["拡大", "を 広げる"] if widening else ["縮小", "を 縮める"]
        state = f"{'上げ幅' if up else '下げ幅'} {_favourite(verbs, random)}"
    else:
        state = TRENDS[up, seen.previous_move > 0]
        if not 3 * FLAT < abs(move) < WIDE and random.random() < 0.5:
            state = f"{'大幅' if abs(move) >= WIDE else '小幅'} {state}"

    hour = f"{seen.minute // HOUR}時"
    in_session = ["日経平均 、 {}", f"{{}} 、 {hour} の 日経平均", f"東証 {hour} 、 {{}}"]
    subjects = in_session if session is None else SUBJECTS[session]
    return _favourite(subjects, random).format(state).split()


def _amount(seen: Situation, random: Random) -> list[str]:
    """The writer gives numbers, which become tags as they would in a real corpus."""
    written = tag_values(seen.price, seen.previous_close)
    filed = tag_values(seen.filed_price, seen.previous_close)

    def number(operation: str) -> str:
        return nearest_tag(written[tag(operation)], filed)

    side = "高" if seen.price > seen.previous_close else "安"
    if seen.minute >= CLOSE:
        return ["終値", "は", number("Δ"), side, "の", number("z")]
    if written[tag("Δ")] > 100 and random.random() < 0.3:
        return ["一時", number("Δ-round-down-100"), "超", side]
    if random.random() < 0.3:
        return [number("Δ-round-down-10"), side, "の", number("z-round-down-100"), "台"]
    return ["前日", "比", number("Δ"), side, "の", number("z")]


def _cause(seen: Situation, up: bool, random: Random, *, may_use_term: bool) -> list[str]:
    """A market that moved the same way if there is one, and otherwise any reason."""
    direction = 1 if up else -1
    causes = []
    if direction * seen.american_move > 0.003:
        causes.append(["米株", "高" if up else "安"])
    if direction * seen.dollar_move > 0.002:
        causes.append(["円", "安" if up else "高"])
    if not causes or random.random() < 0.5:
        return _reason(REASONS[up], random)
    cause = random.choice(causes)
    # A tokeniser splits these compounds only some of the time.
    if not may_use_term or random.random() < 0.5:
        cause = ["".join(cause)]
    return [*cause, *_favourite(EFFECTS[up], random).split()]


def _reason(phrases: Sequence[str], random: Random) -> list[str]:
    sector = _favourite(SECTORS.split(), random)
    slots = {
        "sector": sector,
        "other": _favourite([name for name in SECTORS.split() if name != sector], random),
        "event": _favourite(EVENTS.split(), random),
        "trader": _favourite(TRADERS.split(), random),
    }
    return _favourite(phrases, random).format(**slots).split()


def _favourite(choices: Sequence[str], random: Random) -> str:
    """One of the choices, with Zipf's weights."""
    return random.choices(choices, [1 / rank for rank in range(1, len(choices) + 1)])[0]
