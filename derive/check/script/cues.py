"""What the words around a formula say about it, in English and Korean.

Words never make a formula right. They say which claim it makes, and its value then decides.
A short formula within the words stands between ‹ and ›.
"""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from derive.check.script.patterns import regex

Topic = Literal["mle", "map", "other"]


def _pattern(text: str) -> re.Pattern[str]:
    return regex(text, re.IGNORECASE | re.ASCII)


def _any_of(choices: Mapping[str, str]) -> str:
    """One group for each choice, so that `lastgroup` names the one that matched."""
    return "|".join(f"(?P<{name}>{choice})" for name, choice in choices.items())


_FUNCTION_WORDS = "an and as at be by do eq for get id if in ie is it let me my no not of on or set so the to us we"
_LOG = r"(?:log(?:arithm)?(?: of(?: the)?)?[-– ]*|로그[- ]?)"
_LIKELIHOOD = r"(?:likelihood|가능도|우도)"
_POSTERIOR = r"(?:posterior(?! (?:mean|var|exp|pred|med))|사후 ?(?:분포|확률))"
_SUBJECTS = {
    "estimate": r"\b(?:m\.?l\.?e\b\.?|MAP\b(?: estimat\w+)?|answer|(?:maximum[- ]likelihood |ML )?estimat(?:e|or)\b)"
    r"|(?:최대 ?(?:가능도|우도) ?)?추정(?:량|값|치)|최대 ?(?:가능도|우도)",
    "curvature": r"second derivative|이계 ?도함수|2차 ?(?:도함수|미분)",
    "score": r"\b(?:derivative|score|gradient)\b|도함수",
    "loss": rf"(?:negative|minus)(?: of)?(?: the)?(?: average| mean)? {_LOG}{_LIKELIHOOD}|\b(?:NLL|loss|cost)\b"
    rf"|음의 ?{_LOG}{_LIKELIHOOD}|손실",
    "loglik": _LOG + _LIKELIHOOD,
    "likelihood": rf"{_LIKELIHOOD}|joint (?:density|pdf|pmf)",
    "logposterior": _LOG + _POSTERIOR,
    "posterior": _POSTERIOR,
    "density": r"\b(?:density|p\.?[dm]\.?f)\b|확률 ?(?:밀도|질량)",
}
_SUBJECT = _pattern(_any_of(_SUBJECTS))
_FILLER = r"then|thus|therefore|just|simply|now|given by|equal to|the following|as follows|다음과 같\S+"
_PREDICATE = _pattern(
    r"(?: ?(?:function|함수))?(?: ?‹[^›]*›)?"
    r"(?P<about> (?:of|for|with respect to|w\.?r\.?t\.?|given) [^,;:]{1,60}?)?"
    rf" ?(?:(?P<verb>is|are|equals|becomes|be|[은는])(?: (?:{_FILLER}))*[:?.]?|:)\s*$"
)
_OBTAINS = r"\b(?:gives?|gets?|obtains?|yields?|finds?|got|obtained)(?: us)?:?$"
_CALLED_THE_ESTIMATE = _pattern(
    r"is the (?:MLE|MAP(?: estimat\w+)?|(?:ML|maximum[- ]likelihood) estimat\w+)"
    r"(?: (?:of|for) ‹(?P<about>[^›]*)›)?(?: ?$|,)"
)
_FINDS_THE_ESTIMATE = _pattern(
    rf"\bsolving\b[^.]{{0,40}}{_OBTAINS}|\b(?:maximi[sz]ed|maximum|largest|greatest|highest|peaks)(?: \w+)? at$"
)
_WHOLE_SAMPLE = _pattern(rf"{_LIKELIHOOD}|posterior|sample|data|observations|respect|w\.?r\.?t")
_ENDS_THE_CLAUSE = _pattern(
    r"\s*(?:$|[.,;:?!)]|(?:and|which|where|for|if|when|so|since|because|as|by)\b"
    r"|이다|입니다|이며|이고|[이가] (?:된|됩)|다\b)"
)
_TOPICS = {
    "other": r"method[- ]of[- ]moments|moments?[- ](?:estimat|match)|\bMo?ME?\b|unbiased (?:estimat|version|sample|var)"
    r"|bias[- ]correct|correct\w* (?:for )?(?:the |this )?bias|posterior (?:mean|expectation)|Bayes(?:ian)? estimat"
    r"|(?:another|alternative) estimat|\bU?MVUE?\b|적률|불편 ?추정|사후 ?평균",
    "map": r"\bMAP\b|posteriori?\b|\bprior\b|사[전후]",
    "mle": r"\bm\.?l\.?e\b|\bML\b|\bOLS\b|maxim\w+[- ](?:the )?likelihood|최대 ?(?:가능도|우도)|최우",
}
_TOPIC = _pattern(_any_of(_TOPICS))
_CONDITION = _pattern(
    r"\b(?:if|when|whenever|unless|provided|the case)\b(?:(?!\b(?:then|we|is)\b)[^,;:]){0,25}$"
    r"|\b(?:for|for all|at|such as)$"
)
_KOREAN_CONDITION = _pattern(r"\s*(?:\([^()]*\) ?)?(?:일 ?때|이?라면|이?면|인 ?경우)")
_CONDITIONAL = _pattern(
    r"\b(?:if|when|unless|otherwise|elsewhere|else|such as)\b"
    r"|(?<!this )(?<!that )(?<!our )\bcase\b|[이라다으]면|경우|때(?!문)"
)
_CONJUNCTION = _pattern(r"[\s,]*(?:and|이고|그리고)?[\s,]*$")
_DENIAL = _pattern(r"(?:\bnot|n't|rather than|instead of|\bnever)(?: (?:be|true that|equal to|at|simply|just))?\s*$")
_KOREAN_DENIAL = _pattern(r"\s*[이가은는]? ?아[니닙닌]")
_REJECTION = _pattern(
    r"\bno (?:\w+ )?(?:solution|root|zero|value)|never|impossible|can ?not|can't"
    r"|not (?:\w+ )?(?:possible|valid|solv|work)|discard|reject|rule[ds]? out"
    r"|negative|contradict|없|불가능|버[리린립]|음수|모순"
)
_COMPARISON = _pattern(r"compar|contrast|whereas|unlike|recall|differ(?!enti)|(?:reduces|tends) to|비교|달리|차이|반면")
_DATA = _pattern(r"(?:\bdata\b|\bsamples?\b(?! space)|\bobserv|자료|표본|관측|데이터)[^.]{0,50}$")
_DEFINITION = _pattern(r"\b(?:let|define|denote)\b[^,.;]{0,20}$")
_STATISTICS = {
    "failures": r"\b(?:tails|failures|zeros)\b|뒷면|실패",
    "total": r"\b(?:heads|successes|ones|sum|total(?! number))\b|앞면|성공|합계|총합",
    "mean": r"\b(?:mean|average)\b|평균",
    "product": r"\bproduct\b|곱",
    "greatest": r"\b(?:largest|maximum)\b|최[대댓]값",
    "least": r"\b(?:smallest|minimum)\b|최[소솟]값",
    "size": r"\b(?:size|observations|samples|trials|tosses|flips|times|points)\b|크기|시행|번 던",
}
_SAMPLE_STATISTIC = _pattern(r"\bthe sample (mean|median|maximum|minimum)(?= of the (?:data|obs\w+)\W*$|\W*$)")


class Naming(NamedTuple):
    """Words such as "the MLE of θ is". They are `firm` where they leave no doubt what the formula is."""

    subject: str
    about: str
    is_firm: bool


def is_function_word(word: str) -> bool:
    return word.lower() in _FUNCTION_WORDS.split()


def is_article(letter: str, after: str) -> bool:
    """Whether a lone a or I is an English word."""
    return letter in "aAI" and bool(re.match(r"(?!(?:log|exp|sum|and|for|where)\b)(?:[a-z]{3,}|am|do)\b(?!\()", after))


def ends_with_article(text: str) -> bool:
    return bool(re.search(r"\b(?:[Tt]he|sample|its|natural)$", text[-10:]))


def subject_of(words: str) -> str | None:
    """The last thing named that a formula can be."""
    return next((match.lastgroup for match in reversed(list(_SUBJECT.finditer(words)))), None)


def speaks_of_a_loss(words: str) -> bool:
    return bool(re.search(rf"(?i){_SUBJECTS['loss']}|minimi[sz]|최소화", words))


def speaks_of_a_maximum(words: str) -> bool:
    return bool(re.search(r"(?i)maxim|greatest|highest|peak|\bzero\b|최[대댓]", words))


def naming(before: str, after: str) -> Naming | None:
    """What the sentence says that the formula between these words is."""
    if called := _CALLED_THE_ESTIMATE.match(after):
        return Naming("estimate", called["about"] or "", is_firm=True)
    if _FINDS_THE_ESTIMATE.search(before) and _ENDS_THE_CLAUSE.match(after):
        mention = re.search(r"\bfor ‹([^›]*)›", before)
        return Naming("estimate", mention[1] if mention else "", is_firm=True)
    for match in _SUBJECT.finditer(before):
        if (predicate := _PREDICATE.match(before, match.end())) is None:
            continue
        subject, lead, about = str(match.lastgroup), before[: match.start()], predicate["about"] or ""
        is_label = not re.search(r"\w{4}", re.sub(r"(?i)final|first|hence|thus", "", lead))
        is_part = re.search(r"(?i)\b(?:of|in|to|from)(?: the| this| our)? $|의 ?$", lead)
        mention = re.fullmatch(r" (?:of|for) (?:the parameter )?‹([^›]*)›", about)
        is_whole = not about or _WHOLE_SAMPLE.search(about) or (mention and subject in ("estimate", "likelihood"))
        korean = re.search(r"‹([^›]*)› ?의 ?$", lead) if subject == "estimate" else None
        if (predicate["verb"] or is_label) and (korean or not is_part) and _ENDS_THE_CLAUSE.match(after):
            is_one_of_several = predicate["verb"] == "are"
            return Naming(subject, (mention or korean or ["", ""])[1], bool(is_whole) and not is_one_of_several)
    return None


def obtains(before: str) -> bool:
    return bool(re.search(_OBTAINS, before))


def named_statistic(words: str) -> re.Match[str] | None:
    """A statistic given in words that end a sentence: "… is the sample mean"."""
    return _SAMPLE_STATISTIC.search(words)


def topic_of(words: str) -> Topic | None:
    """Which estimator the words are about. Of several, the last, but an MLE may be called unbiased."""
    topics = [match.lastgroup for match in _TOPIC.finditer(words)]
    if re.search(r"(?i)\b(?:without|no|ignor\w+) (?:a |the )?prior", words):
        return "mle"
    if "other" in topics and topics[0] != "other" and re.search(r"(?i)\bis (?:an? |the |also )*unbiased", words):
        topics = topics[:1]
    return topics[-1] if topics else None  # type: ignore[return-value]


def opens_a_condition(before: str, after: str) -> bool:
    return bool(_CONDITION.search(before) or _KOREAN_CONDITION.match(after))


def only_joins(words: str) -> bool:
    return bool(_CONJUNCTION.match(words))


def is_conditional(sentence: str) -> bool:
    return bool(_CONDITIONAL.search(sentence))


def is_procedure(before: str) -> bool:
    """Whether an "if" only introduces a step of the working: "if we solve this"."""
    return bool(re.search(r"(?i)\b(?:if|when) (?:we|you|i|one)\b|[하풀]면|놓으면|두면", before))


def compares(words: str) -> bool:
    """Whether the words set a formula beside the result, and do not offer it as one."""
    return bool(_COMPARISON.search(words))


def denies(before: str, after: str) -> bool:
    return bool(_DENIAL.search(before) or _KOREAN_DENIAL.match(after))


def rejects(words: str) -> bool:
    """Whether the words turn a root down, or say that there is none."""
    return bool(_REJECTION.search(words))


def introduces_data(before: str) -> bool:
    return bool(_DATA.search(before))


def explains(before: str) -> bool:
    return bool(re.search(r"(?i)\b(?:where|with|for)\b|여기서|단,", before))


def defines(before: str) -> bool:
    return bool(_DEFINITION.search(before))


def statistic_called(word: str) -> str | None:
    return next((statistic for statistic, cue in _STATISTICS.items() if re.fullmatch(cue, word)), None)


def description(name: str, prose: str) -> tuple[str, bool] | None:
    """The statistic that the words call `name`, and whether they define it so: "k is the number of heads"."""
    mention = f"‹{re.escape(name)}›"
    defined = re.search(rf"{mention} ?(?:is|be|denotes?|counts) the ([^‹,.;]{{1,40}})", prose)
    nearby = re.search(rf"{mention}([^,.;]{{1,40}})", prose), re.search(rf"([^‹›,.;]{{1,30}}){mention}", prose)
    for words in filter(None, (defined, *nearby)):
        for statistic, cue in _STATISTICS.items():
            if re.search(cue, words[1]):
                return statistic, words is defined and statistic in ("total", "failures") and "square" not in words[1]
    return None


def counts(prose: str) -> dict[str, int]:
    """Numbers in words, by the statistic that each gives: "7 heads in 10 tosses"."""
    found = {
        statistic: re.search(rf"‹(\d{{1,9}})› ?(?:번[이의 ]*)?(?:{_STATISTICS[statistic]})", prose)
        for statistic in ("total", "size")
    }
    return {statistic: int(match[1]) for statistic, match in found.items() if match}
