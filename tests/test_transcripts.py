"""From a transcript to its questions and answers. All text here is model-written."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clarity_bench as cb
from clarity_bench.formats.pairing import pair
from clarity_bench.formats.questions import sub_questions
from clarity_bench.formats.transcripts import Turn, turns_of_rows, turns_of_text

TALK = [
    ("Thank you. The dam is late. When will it open?", "In May, if the weather holds for us."),
    (
        "Did you raise it with the other side?",
        "I had a long and very frank talk about that with President Varga. We agreed on one "
        "thing only, and I wrote it down for you all as Rule Nine: nobody digs before the thaw.",
    ),
    ("Who pays?", "No comment."),
]


def pairs(text, *speakers):
    return [
        (each.question.text, each.answer and each.answer.text)
        for each in pair(turns_of_text(textwrap.dedent(text)), speakers)
    ]


@pytest.mark.parametrize(
    ("asker", "respondent"),
    [
        ("Q. ", "THE PRESIDENT: "),
        ("Q. ", "The President. "),
        ("Q. ", "President Osei. "),
        ("Q    ", "MR. OSEI:  "),
        ("Q: ", "A: "),
        ("Q1. ", "THE PRIME MINISTER. "),
        ("Q (Ana Ruiz, Daily Post): ", "Prime Minister: "),
        ("Ana Ruiz: ", "Émile van der Berg: "),
        ("ANA RUIZ, NEWS ANCHOR: ", "SEN. KOFI OSEI (D-OH): "),
        ("ana: ", "kofi: "),
        ("1\n00:00:01.000 --> 00:00:03.000\nAna Ruiz: ", "2\n0:03 --> 0:09\nKofi Osei: "),
        ("**Ana:** ", "**Kofi:** "),
        ("[00:01:02] Speaker 1: ", "[00:01:09] Speaker 2: "),
        ("Ana Ruiz (00:12):\n", "Kofi Osei: (01:02:03)\n"),
        ("Ana Ruiz  0:12\n", "Kofi Osei  1:15\n"),
        ("Ana Ruiz (Leeds North) (Lab)\n", "Kofi Osei\n"),
        ("Q1. [900123] Ana Ruiz (Lab): ", "The Prime Minister (Kofi Osei): "),
        ("Q12 Chair: ", "Kofi Osei: "),
        ("Representative Ruiz. ", "Admiral Osei. "),
        ("ANA RUIZ. ", "CHAIR OSEI. "),
        ("Ana Ruiz \u2013 ", "Kofi Osei \u2013 "),
        ("Ana Ruiz\t", "Kofi Osei\t"),
        ("Ana Ruiz -- Big Bank -- Analyst: ", "Kofi Osei -- Chief Executive: "),
        ("1. Q) ", "A) "),
        ("Question 1 - ", "Answer 1 - "),
        ("[00:01 - 00:04] [SPEAKER_00]: ", "[00:04 - 00:09] [SPEAKER_01]: "),
        ("\na1/2-0\n0:01 --> 0:03\n<v Ana Ruiz>", "\na1/3-0\n0:03 --> 0:09\n<v Kofi Osei>"),
    ],
)
@settings(max_examples=12)
@given(width=st.integers(60, 120), gap=st.sampled_from(["\n", "\n\n", "\r\n"]))
def test_any_style_of_tag_and_any_wrapping(asker, respondent, width, gap):
    def wrapped(tag, text):
        return tag + "\n".join(textwrap.wrap(text, width))

    turns = [
        wrapped(*each) for both in TALK for each in zip((asker, respondent), both, strict=True)
    ]
    header = ["Remarks at the Dam", "Date: 3 May", "Place: The Old Mill", "2:14 P.M."]
    assert pairs(gap.join([*header, *turns, "END 2:40 P.M.", "Printed by us."])) == TALK


def test_interjections_notes_and_headings():
    assert pairs("""
        THE MINISTER: Good morning. Who wants to start?
        Q. Minister, may I ask two questions?
        THE MINISTER: Go ahead, Ana.
        Q. Will the tax--
        THE MINISTER: Which one?
        Q. --rise this year?
        THE MINISTER: We have three aims.
        First: growth.
        Fair Pay: for all.
        [A phone rang.]
        Q. That's no answer.
        THE MINISTER: And jobs.
        Flood Defences
        Q. But your own report says that the wall can't hold.
        THE MINISTER: It will hold.
        Q. [Inaudible]
        THE MINISTER: On Tuesday.
        MODERATOR: Who is next?
        Q. Will you resign?
    """) == [
        (
            "Will the tax rise this year?",
            "We have three aims. First: growth. Fair Pay: for all. And jobs.",
        ),
        ("But your own report says that the wall can't hold.", "It will hold."),
        ("Will you resign?", None),
    ]


def test_an_interview_has_greetings_and_shortened_names():
    assert pairs("""
        HOST: Welcome back to the programme, where the senator joins us from home.
        KOFI OSEI: Thanks for having me.
        HOST: What do you make of the vote.
        OSEI: It was close.
        HOST: That is all that we have time for on this busy Sunday morning.
        Osei: Thank you.
    """, "kofi") == [("What do you make of the vote.", "It was close.")]  # fmt: skip


def test_two_respondents_and_the_speaker_option():
    long = "We see it in much the same way. " * 4 + "Yes."
    text = f"""
        Q. Is there a deal?
        President Osei: Not yet.
        President Varga: {long}
        Q. When?
        President Varga: Soon.
    """
    assert [answer for _, answer in pairs(text)] == ["Not yet.", long, "Soon."]
    assert pairs(text, "varga") == [("Is there a deal?", long), ("When?", "Soon.")]
    with pytest.raises(cb.BenchError, match="fits President Osei and President Varga"):
        pairs(text, "president")


def test_unclear_roles_are_asked_for():
    text = "Ana: Will you sign it?\nKofi: Would you sign it?\nAna: Why not say?\nKofi: Why ask?"
    with pytest.raises(cb.BenchError, match="--speaker one of: Ana, Kofi"):
        pairs(text)
    assert [answer for _, answer in pairs(text, "Kofi")] == ["Would you sign it?", "Why ask?"]


RESIGN, PAYS = ("Will you resign?", "No."), ("Who pays?", "The city.")
LEAD = "The report says that the line is two years late and that your office knew in January."
TRANSCRIPTS = {
    "a deposition": (
        """
         1   BY MS. RUIZ:
         2       Q.   Will you
         3   resign?
         4            MR. BELL:  Objection, form.
         5       A.   No.
         6       Q.   You were there.
         7            THE WITNESS:  Yes.
        """,
        [RESIGN, ("You were there.", "Yes.")],
    ),
    "a parliament": (
        """
        Ana Ruiz: Will you resign?
        Hon. Members: Answer!
        Mr Speaker: Order. He must be heard.
        The Prime Minister: No.
        """,
        [RESIGN],
    ),
    "a broadcast with a clip": (
        """
        ANA RUIZ: Will you resign?
        (BEGIN VIDEO CLIP)
        PRESIDENT VARGA: He should go.
        (END VIDEO CLIP)
        SEN. OSEI: No.
        """,
        [RESIGN],
    ),
    "an asker who is named once": (
        "Q: Will you resign?\nPM: No.\nJane Doe: Who pays?\nPM: The city.",
        [RESIGN, PAYS],
    ),
    "long questions and a rhetorical one": (
        f"Ana: {LEAD} Why?\nKofi: Why not?\nAna: {LEAD} When?\nKofi: Soon.",
        [(f"{LEAD} Why?", "Why not?"), (f"{LEAD} When?", "Soon.")],
    ),
    "a debate": (
        """
        MODERATOR: Will you resign?
        OSEI: Why would I? Who wants that? No.
        VARGA: He should.
        MODERATOR: Who pays?
        VARGA: The city.
        """,
        [("Will you resign?", "Why would I? Who wants that? No."), PAYS],
    ),
    "short prompts": (
        """
        Q: Will you resign?
        PM: No.
        Q: On the fares.
        PM: They stay.
        Q: Mm-hmm, right.
        PM: For now.
        Q: Prime Minister --
        PM: Yes, Tom, go ahead.
        """,
        [RESIGN, ("On the fares.", "They stay. For now.")],
    ),
    "thanks, and answers that look like procedure": (
        """
        Q: What comes first?
        PM: Order, in my view.
        Q: Great. Thanks so much for that.
        PM: Sure. Tom.
        Q: Will it be built?
        PM: We looked.
        Q: That makes sense.
        PM: It will go ahead.
        """,
        [
            ("What comes first?", "Order, in my view."),
            ("Will it be built?", "We looked. It will go ahead."),
        ],
    ),
    "no punctuation": (
        "Ana: what is the cost\nKofi: four million\nAna: who pays\nKofi: the city",
        [("what is the cost", "four million"), ("who pays", "the city")],
    ),
    "one line": ("Q: Will you resign? A: No. Q: Who pays? A: The city.", [RESIGN, PAYS]),
    "a list and a note in an answer": (
        "AM: Who pays?\nKO:2 do.\nA. The city.\nNote: not all.\nAM: Will you resign?\nKO: No.",
        [("Who pays?", "2 do. A. The city. Note: not all."), RESIGN],
    ),
    "markdown": (
        "**Q: Will you resign?**\nA: No.\n## On money\n**Q: Who pays?**\nA: The city.",
        [RESIGN, PAYS],
    ),
    "pages": (
        "Q: Who pays?\nA: We\n"
        + "".join(f"Briefing of 3 May\nPage {n} of 9\n{word}\n" for n, word in enumerate("abc")),
        [("Who pays?", "We a b c")],
    ),
    "two briefings": (
        "Q: Will you resign?\nPM: No.\nEND\nPM: Good day.\nQ: Who pays?\nPM: The city.",
        [RESIGN, PAYS],
    ),
}


@pytest.mark.parametrize("kind", TRANSCRIPTS)
def test_a_kind_of_transcript(kind):
    text, expected = TRANSCRIPTS[kind]
    assert pairs(text) == expected


def test_answers_without_a_tag_are_named_as_the_cause():
    with pytest.raises(cb.BenchError, match="Only 'Q' has a speaker tag"):
        pairs("Q: Will you resign?\nNo.\nQ: Who pays?\nThe city.")


def test_spellings_of_a_name_are_one_speaker_but_titles_are_not():
    names = [
        "MR. OSEI",
        "PRESIDENT",
        "Mr Osei",
        "VICE PRESIDENT",
        "Sen. Eva Varga",
        "x",
        "Eva Varga",
    ]
    turns = turns_of_rows(Turn(name, "Yes.", line) for line, name in enumerate(names))
    assert [turn.speaker for turn in turns] == [*names[:2], names[0], *names[3:6], names[4]]


def test_an_answer_never_runs_on_into_the_sheets_next_interview():
    texts = [*RESIGN, "Good morning, and welcome.", *PAYS]
    rows = zip(["Ana", "Kofi", "Kofi", "Ana", "Kofi"], texts, "11222", strict=True)
    turns = turns_of_rows(
        Turn(name, text, line, {"Date": day, "start": str(line)})
        for line, (name, text, day) in enumerate(rows)
    )
    assert [(each.question.text, each.answer.text) for each in pair(turns)] == [RESIGN, PAYS]


def test_rows_of_one_speaker_are_one_turn():
    rows = [("Ana:", "It is late."), ("Ana", "Why?"), ("Kofi", "Rain."), ("", "And  snow.")]
    (found,) = pair(turns_of_rows(Turn(*row, line) for line, row in enumerate(rows, 2)))
    assert (found.question, found.answer.text) == (
        Turn("Ana", "It is late. Why?", 2),
        "Rain. And snow.",
    )


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        (
            "Thanks. Did Mr. Osei call the U.S. Embassy? When?",
            ["Did Mr. Osei call the U.S. Embassy?", "When?"],
        ),
        ("Can I follow up, sir? Is it safe? [Laughter] Or not?", ["Is it safe? Or not?"]),
        ("It fell.Why?And who knew?", ["Why?", "And who knew?"]),
        ("It fell. I wonder if you knew.", ["I wonder if you knew."]),
        ('He asked "why?", so will you say?', ['He asked "why?", so will you say?']),
        ("It fell. On that, do you agree", ["On that, do you agree"]),
        ("It fell. You knew.", ["It fell. You knew."]),
    ],
)
def test_sub_questions(turn, expected):
    assert sub_questions(turn) == expected


@given(st.lists(st.sampled_from(["Q. ", "A: ", "Bo: ", "Why?", "No.", "—", "[x]", "\n", " ", "é"])))
def test_any_text_is_paired_or_refused(pieces):
    try:
        found = pairs("".join(pieces))
    except cb.BenchError as error:
        assert "--speaker" in str(error) or "speaker tag" in str(error)
    else:
        assert all(sub_questions(question)[0] for question, _ in found)
