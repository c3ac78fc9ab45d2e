"""Patterns that several rules share: clauses, sentences and lists of findings."""

from medner_jax.clinical.symbols import (
    ACTION,
    BEGINS,
    CLAUSE_ENDS,
    COMMA,
    FILLER,
    FINDING,
    JOINS,
    LIST_END,
    OTHER_TEXT,
    PAST_AFTER,
    PERSISTS,
    RECURS,
    SENTENCE_ENDS,
    YES_NO_QUESTIONS,
    any_of,
    either,
    followed_by,
    not_preceded_by,
    optional,
    repeated,
    rule,
    sequence,
    skip,
    skip_until,
)

# The mark that ends a clause. Example: [头痛]，[恶心] (headache, nausea)
CLAUSE_END = any_of(CLAUSE_ENDS)

# A clause with its closing mark. Example: 今天[头痛]， (a headache today,)
CLAUSE = rule(skip_until(CLAUSE_ENDS), CLAUSE_END)

# A sentence with its closing mark. Example: 今天[头痛]，还[恶心]。 (A headache today, and nausea too.)
SENTENCE = rule(skip_until(SENTENCE_ENDS), any_of(SENTENCE_ENDS))

# Any sign of a yes-or-no question. Example: [头痛]吗 (do you have a headache?)
YES_NO_QUESTION = rule(any_of(YES_NO_QUESTIONS))

# Goes before a person, to rule out a group of people such as 高血压患者 (patients with hypertension).
# Example: 患者[头痛] (the patient has a headache)
NOT_AFTER_FINDING = not_preceded_by(any_of(FINDING, FILLER))

# A joining word and the few words around it. These may be modifiers, or list items that the tagger did not mark.
# Example: [头痛]及双侧[耳鸣] (headache and ringing in both ears)
_BETWEEN_ITEMS = sequence(
    skip(OTHER_TEXT, FILLER, PAST_AFTER, LIST_END, at_most=3),
    repeated(JOINS, skip(OTHER_TEXT, FILLER, RECURS, PERSISTS, ACTION, BEGINS, PAST_AFTER, at_most=7), at_least=1),
)

# One or more findings, side by side or joined. A comma ends the list.
# Example: [头痛][头晕]、[恶心]及[呕吐] (headache, dizziness, nausea and vomiting)
FINDING_LIST = FINDING + repeated(either(FINDING, _BETWEEN_ITEMS + FINDING))

# The end of a list that has no statement after it. Example: [恶心]等症状。 (nausea and such symptoms.)
_NOTHING_MORE_SAID = either(
    skip(FILLER, PAST_AFTER, LIST_END) + CLAUSE_END,
    skip(FILLER, PAST_AFTER) + LIST_END,
)

# Further clauses that are only lists, and so continue the list before them.
# Example: 无[头痛]，[恶心]，[呕吐]。 (No headache, nausea or vomiting.)
LISTS_AFTER_COMMAS = repeated(
    skip(FILLER, PAST_AFTER), COMMA, optional(JOINS), FINDING_LIST, followed_by(_NOTHING_MORE_SAID)
)
