import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multicache.encoding import CheckedEncoder
from multicache.text.doubts import SAME_TERMS
from multicache.text.guard import LONGEST_PROMPT, WordGuard
from tests.fakes import Words

objection = WordGuard(CheckedEncoder(Words(), "text")).objection

PREAMBLE = "You are the assistant of a bicycle shop. Answer briefly and politely. Question: "
CONFLICTS = [
    ("negation", "Cancel my order", "Don't cancel my order"),
    ("negation", "Is it safe to eat raw eggs?", "Is it unsafe to eat raw eggs?"),
    ("negation", "Buy the car but not the bike", "Do not buy the car but the bike"),
    ("negation", "I need help activating my new card", "I don't want help activating my new card"),
    ("negation", "How do I cancel a purchase?", "I don't want to cancel my order"),
    ("negation", "Why is my card not working?", "My card is working"),
    ("contrast", "How do I turn on dark mode?", "What are the steps to disable dark mode?"),
    ("contrast", "Weather in Oslo today", "What is Oslo's weather like tomorrow?"),
    ("contrast", "Is 500 mg safe?", "Is 500 g safe?"),
    ("contrast", "Wake me at 5 am", "Wake me at 5 pm"),
    ("contrast", "Can I take it with food?", "Can I take it without food?"),
    ("number", "Status of order 48213", "Status of order 48214"),
    ("number", "What is 15% of 200?", "What is 200% of 15?"),
    ("number", "A table for two", "A table for ten"),
    ("number", "Where is my order?", "Where is my order 48213?"),
    ("symbol", "What is 5 + 3?", "What is 5 - 3?"),
    ("symbol", "How do I learn C++?", "How do I learn C#?"),
    ("symbol", "What does ls -r do?", "What does ls -R do?"),
    ("symbol", "Is blood type O- rare?", "Is blood type O rare?"),
    ("symbol", "Write to john@example.com", "Write to jon@example.com"),
    ("symbol", "My review: 👍", "My review: 👎"),
    ("name", "What is the capital of Australia?", "what is the capital of austria"),
    ("name", "Call Anika tomorrow", "Call Annika tomorrow"),
    ("name", "How do I use Polish?", "How do I use polish?"),
    ("name", "How fast is 100 Mb a second?", "How fast is 100 MB a second?"),
    ("replaced", "Is Dr. Smith in?", "Is Dr. Smyth in?"),
    ("replaced", "How do I use sprintf?", "How do I use sprint?"),
    ("name", "Weather in Portland, OR", "Weather in Portland, ME"),
    ("name", "Weather in Springfield, IN", "weather in springfield"),
    ("name", "How do I play an A chord?", "How do I play a chord?"),
    ("name", "What is FTPS?", "What is FTP?"),
    ("name", "What is Teams?", "What is a team?"),
    ("symbol", "How much is a 6' board?", 'How much is a 6" board?'),
    ("replaced", "Please cancel my order", "I cancelled my order"),
    ("replaced", "Delete my account", "My account was deleted"),
    ("quotation", "What is (2+3)*4?", "What is 2+(3*4)?"),
    ("quotation", "Translate to German: I go home", "Translate to German: I went home"),
    ("quotation", "How many letters are in colour?", "How many letters are in color?"),
    ("quotation", "Correct this: me and him goes home", "Correct this: me and him go home"),
    ("quotation", "Fix the typos: I need my pasword", "Fix the typos: I need my password"),
    (
        "quotation",
        "Is this sentence right? She have a car",
        "Is this sentence right? She has a car",
    ),
    (
        "quotation",
        "Is this correct English? She have a car",
        "Is this correct English? She has a car",
    ),
    ("quotation", "What is cat in French?", "What is cats in French?"),
    ("replaced", "What is big in German?", "What is large in German?"),
    ("roles", "Flights from London to Paris", "Flights to London from Paris"),
    ("roles", "Is Python faster than Java?", "Is Java faster than Python?"),
    ("roles", "Did Rome conquer Carthage?", "Was Rome conquered by Carthage?"),
    ("roles", "How is chocolate milk made?", "How is milk chocolate made?"),
    ("roles", "Do I owe you money?", "Do you owe me money?"),
    ("roles", "What is my name?", "What is your name?"),
    ("replaced", "How do I cancel my subscription?", "How do I cancel my order?"),
    ("replaced", "What is hypertension?", "What is hypotension?"),
    ("replaced", "Who is the mayor?", "Who was the mayor?"),
    (
        "replaced",
        "Red wine or white with red meat?",
        "Red wine or white with white meat?",
    ),
    ("narrower", "How do I make pancakes?", "Please tell me how to make vegan pancakes."),
    ("narrower", "How often do I water a cactus?", "How often do I water a cactus in winter?"),
    ("replaced", "Who is the mayor?", "Who will be the mayor?"),
    ("question", "When did the empire fall?", "Why did the empire fall?"),
    ("template", f"{PREAMBLE}how can a tire be patched?", f"{PREAMBLE}what hours are you open?"),
    ("language", "Wie kann ich mein Konto löschen?", "Wie lösche ich mein Konto?"),
    ("language", "como cambio mi clave", "como puedo cambiar mi clave"),
    ("language", "Как удалить аккаунт?", "Как мне удалить аккаунт?"),
    ("language", "我喜欢猫", "我喜欢狗"),
]
LIGHT_EDITS = [
    ("How do I reset my password?", "HOW DO I RESET MY PASSWORD"),
    ("How do I reset my password?", "Hi! Could you tell me how to reset my password? Thanks."),
    ("How do I reset my password?", "Hwo do I reset my pasword?"),
    ("What's the Wi-Fi password?", "what is the wifi password"),
    ("Where is the tooth brush?", "Where is the toothbrush?"),
    ("Is 1,000 mg too much?", "is 1000mg too much"),
    ("A table for two", "A table for 2, please"),
    ("I can't log in", "I cannot sign in"),
    ("Weather in Portland, OR", "weather in portland or"),
    ("Where do I find Settings?", "where do i find settings"),
    ("How To Tie A Tie", "How to tie a tie"),
    ("Where is the café?", "Where is the cafe?"),
    (f"{PREAMBLE}do you sell bells?", f"{PREAMBLE}Do you sell bells"),
]
REWORDINGS = [
    ("What are the symptoms of diabetes?", "What are the signs of diabetes?"),
    ("What is the population of Canada?", "How many people live in Canada?"),
    ("Flights from London to Paris", "Show me flights to Paris from London"),
    ("Did Google buy YouTube?", "Was YouTube acquired by Google?"),
    ("Do I need a visa and a passport?", "Do I need a passport and a visa?"),
    ("Why is my parcel still pending?", "My parcel is still pending. Why?"),
    ("How do you calculate exchange rates?", "How are exchange rates calculated?"),
    ("Who discovered penicillin?", "Which scientist discovered penicillin?"),
]
DOUBTS = [
    ("My card has not arrived", "When will my card arrive?"),
    ("How do vaccines work?", "Do vaccines work?"),
    ("What causes inflation?", "What does inflation cause?"),
    ("What are your opening hours?", "When does the store open?"),
    ("How do I get a passport?", "How do I use a passport?"),
    ("What is Python?", "What is a Python list?"),
    ("Can I substitute honey for sugar?", "Is it fine to use sugar instead of honey?"),
    ("Hello", "Thanks"),
]


@pytest.mark.parametrize(("cause", "one", "other"), CONFLICTS)
def test_a_conflict_holds_at_any_similarity(cause, one, other):
    for found in (objection(one, other, 1.0), objection(other, one, 1.0)):
        assert (found.cause, found.doubt, found.final) == (cause, False, False)


@pytest.mark.parametrize(("one", "other"), LIGHT_EDITS)
def test_a_light_edit_passes_at_the_threshold(one, other):
    assert objection(one, other, SAME_TERMS) is None
    assert objection(other, one, SAME_TERMS) is None


@pytest.mark.parametrize(("one", "other"), REWORDINGS)
def test_a_rewording_needs_more_similarity(one, other):
    assert objection(one, other, 0.92) is None
    assert objection(one, other, 0.55).doubt


@pytest.mark.parametrize(("one", "other"), DOUBTS)
def test_little_agreement_is_only_a_doubt(one, other):
    assert objection(one, other, 0.99).doubt


def test_an_adverb_of_time_may_move():
    assert not objection("Why has it not come yet?", "Why has it not yet come?", 0.97)
    assert not objection("My top-up is still pending", "My top-up is pending still", 0.97)


def test_only_a_plain_word_makes_a_conflict_lexical():
    assert objection("Is the fee high?", "Is the hidden fee high?").lexical
    assert not objection("Is the fee high?", "Is the fee low?").lexical


def test_a_prompt_is_attested_if_approved_keys_hold_all_its_terms():
    attested, keys = WordGuard().attested, ["Is the fee high?", "Any hidden costs?"]
    assert attested("Is the hidden charge high?", keys)
    assert not attested("Is the overdraft fee high?", keys)


def test_the_reason_quotes_the_words_as_written():
    found = objection("Flights to Lisbon", "Flights to Madrid", 0.9)
    assert "'Lisbon' where the cached one has 'Madrid'" in found.reason


def test_a_prompt_past_the_limit_matches_only_itself():
    long = "word " * 200_000
    assert len(long) > LONGEST_PROMPT
    assert objection(long, long, 1.0) is None
    for pair in ((long, long + "please"), ("word", long)):
        found = objection(*pair, 1.0)
        assert (found.cause, found.final) == ("too_long", True)


GRAMMAR = ["how", "not", "to", "from", "by", "my", "thanks", "list", "cat"]
pieces = st.sampled_from([*"5-()'\".\néßİa", *GRAMMAR])
prompts = st.text(max_size=20) | st.lists(pieces, max_size=12).map(" ".join)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(prompts, prompts)
def test_other_numbers_are_refused_whatever_surrounds_them(before, after):
    assert objection(f"{before} 1234 {after}", f"{before} 1243 {after}", 1.0)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(prompts, prompts, st.floats(0, 1))
def test_less_similarity_never_lifts_an_objection(one, other, similarity):
    assert objection(one, other, similarity) or not objection(one, other, 1.0)
