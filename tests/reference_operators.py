"""Text rule 2's operators as regular expressions over folded text. Shares no code with the package.

Each role has a pattern for a left neighbor, which ends at the operator, and one for a right one.
"""

import regex

UNSPACED = (
    r"[[\p{L}\p{Nl}\p{No}]&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Thai}\p{Lao}"
    r"\p{Khmer}\p{Myanmar}\p{Tai_Tham}\p{Tai_Viet}\p{Tai_Le}\p{New_Tai_Lue}\p{Javanese}"
    r"\p{Balinese}\p{Buginese}ーｰ]]"
)
MARK = r"[\p{M}\u1160-\u11ff]"
LETTER = rf"[[\p{{L}}\p{{Nl}}\p{{No}}\p{{M}}]--{UNSPACED}]"
OPENING, CLOSING = r"[(\[{]", r"[)\]}]"
SYMBOL = r"[\p{S}@‰‱′″‴＊／％＆*/&\\\-]"

LEFT_LETTER = rf"(?:{LETTER}(?<!(?:\p{{S}}|{UNSPACED}){MARK}+))"
WORD_START = rf"(?<!{LEFT_LETTER}'?\d*)"
LEFT_NUMBER = rf"{WORD_START}(?<!\d)\d+"
LEFT_VARIABLE = rf"{WORD_START}[a-zα-ω]"
LEFT_OPERAND = rf"(?:{LEFT_NUMBER}|{LEFT_VARIABLE})"
LEFT_SYMBOL = rf"(?:{SYMBOL}|\p{{S}}{MARK}+)"
LEFT_WORD = rf"(?:{LEFT_LETTER}|\d)(?<!{LEFT_OPERAND})"
LEFT_SYNTAX = rf"(?:{LEFT_OPERAND}|{OPENING}|{CLOSING}|{LEFT_SYMBOL})"
RIGHT_NUMBER = r"\.?\d"
RIGHT_VARIABLE = rf"(?!(?<=\s)[ai]\s*(?:{LETTER}|\d))[a-zα-ω](?!{LETTER}|\d)"
RIGHT_OPERAND = rf"(?:{RIGHT_NUMBER}|{RIGHT_VARIABLE})"
EXPRESSION_START = rf"(?<=^|\s|{OPENING}|{LEFT_SYMBOL}|[,:;])"

SINGLE_MINUS = [
    r"-(?=[=>])",
    rf"(?<!{LEFT_WORD})(?<=(?:{LEFT_WORD}|{LEFT_SYNTAX})\s*)-(?=\s*{RIGHT_NUMBER})",
    rf"(?<!{LEFT_WORD})-(?={RIGHT_OPERAND})",
    rf"(?<={LEFT_SYNTAX}\s*)-(?=\s*(?:{RIGHT_VARIABLE}|{OPENING}))",
    rf"(?<=(?:{LEFT_OPERAND}|{CLOSING})\s*)-(?=\s*{SYMBOL})",
    rf"(?<={LEFT_WORD}\s+)-(?=\s+-)",
    rf"{EXPRESSION_START}-(?={LETTER}|{OPENING}|{SYMBOL})",
]
DOUBLE_MINUS = [
    rf"(?<={LEFT_OPERAND}|{LEFT_WORD}|{CLOSING})--(?=\s*(?:;|{CLOSING}))",
    rf"(?<!{LEFT_WORD})--(?={RIGHT_VARIABLE})",
    rf"(?<={LEFT_SYNTAX}\s*)--(?={RIGHT_NUMBER})",
    rf"(?<={LEFT_VARIABLE})--(?=\s|$)",
    rf"(?<=(?:{OPENING}|{LEFT_SYMBOL}|;)\s*)--(?={LETTER})",
]
FACTORIAL_OPERAND = rf"(?:{WORD_START}(?<!\d)[0-9]{{1,3}}|{LEFT_VARIABLE})"
OTHER_OPERATORS = [
    r"[+*/^%&|×÷−]",
    r"[!:](?==)",
    rf"{EXPRESSION_START}!(?={RIGHT_NUMBER}|{LETTER}|{OPENING}|{SYMBOL})",
    rf"(?<={FACTORIAL_OPERAND}{CLOSING}?)!",
    rf"(?<={LEFT_OPERAND})[:#\\·](?={RIGHT_OPERAND})",
    rf"(?<={LEFT_OPERAND}\s+)[:#\\·](?=\s+{RIGHT_OPERAND})",
    rf"(?<={LEFT_VARIABLE})#",
    r"(?<=\[\s*):|:(?=\s*\])",
]
# The lookahead skips the lookbehinds at other characters.
OPERATOR = regex.compile(
    r"(?V1)(?=[\-+*/^%&|×÷−!:#\\·])(?:"
    rf"(?<!-)(?:(?=-(?!-))(?:{'|'.join(SINGLE_MINUS)})|(?=--(?!-))(?:{'|'.join(DOUBLE_MINUS)}))"
    rf"|{'|'.join(OTHER_OPERATORS)})"
)
PRIMES = regex.compile(rf"(?V1)(?=')(?<={LEFT_LETTER})('+)\(")
DECORATION = regex.compile(r"([*/%&])\1{2,}")
UNCONDITIONAL = regex.compile(r"[@‰‱′″‴＊／％＆]")
CLOSING_RUN, OPENING_RUN = regex.compile(r"(?r)[)\]}\s]*"), regex.compile(r"[(\[{\s]*")
ALIASES = str.maketrans("\u2010\u2011\u2012\u2013\ufe63\uff0d\u2019", "------'")


def count_brackets(match):
    return min(15, len("".join(match[0].split())))


def find_operators(text):
    """Map the index of each operator to its token, which shows the adjacent brackets."""
    operators = {match.start(): match[0] for match in UNCONDITIONAL.finditer(text)}
    operators |= {match.end() - 1: match[1][:15] for match in PRIMES.finditer(text)}
    for match in OPERATOR.finditer(text):
        for index in range(*match.span()):
            token = text[index].replace("\u2212", "-")
            if not (token == "%" and text[index - 1 : index].isdecimal()):
                closing = ")" * count_brackets(CLOSING_RUN.match(text, 0, index))
                token = closing + token + "(" * count_brackets(OPENING_RUN.match(text, index + 1))
            operators[index] = token
    for match in DECORATION.finditer(text):
        for index in range(*match.span()):
            del operators[index]
    return operators


def find_tokens(text, word_pattern):
    """Return the tokens of folded `text`: operators, and the matches of `word_pattern` between."""
    text = text.translate(ALIASES)
    tokens = find_operators(text)
    for match in word_pattern.finditer(text):
        index, word = match.start(), match[0]
        if index in tokens:  # a symbol, perhaps with marks
            tokens[index] += word[1:]
        elif index - 1 in tokens and (marks := regex.match(f"{MARK}+", word)):
            tokens[index - 1] += marks[0]
            if marks.end() < len(word):
                tokens[index] = word[marks.end() :]
        else:
            is_fraction = word[0].isdecimal() and text[index - 1 : index] == "."
            tokens[index] = "." * is_fraction + word
    return [tokens[index] for index in sorted(tokens)]


def attach_operators(text, word_pattern):
    """Return the words of folded `text`, each followed by the symbols and operators after it."""
    text = text.translate(ALIASES)
    operators = {match.start(): match[0] for match in regex.finditer(r"\p{S}", text)}
    operators |= find_operators(text)
    words = {}
    for match in word_pattern.finditer(regex.sub(r"\p{S}", " ", text)):
        is_fraction = match[0][0].isdecimal() and text[match.start() - 1 : match.start()] == "."
        words[match.start()] = "." * is_fraction + match[0]
    terms = []
    for index in sorted(words | operators):
        if index in words:
            terms.append(words[index])
        elif terms:
            terms[-1] += " " + operators[index]
    return terms
