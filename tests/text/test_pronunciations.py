import pytest
from texts import spoken

from legato.errors import BadInputError
from legato.text.pronunciation_file import read_pronunciations
from legato.text.pronunciations import Pronunciations
from legato.text.reading import Reader, SourceWord

LIST = Pronunciations(
    {
        "SQL": "sequel",
        "SQL Server": "the database",
        "nginx": "engine X",
        "US": "you ess",
        "C#": "C hash",
        "$5": "a fiver",
        "Dr.": "Drive",
        "R2": "R2 unit",
        "don": "dawn",
        "東京": "とうきょう",
    }
)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("**SQL**, SQL's, MySQL, sql", "sequel, sequel's, MySQL, sql"),
        ("All the data is in SQL\nServer now", "All the data is in the database now"),
        ("NGINX at nginx.org", "engine X at engine X dot org"),
        ("Tell us of the US.", "Tell us of the you ess."),
        ("C# and Dr. Vale", "C hash and Drive Vale"),
        ("$5, $50, $5.10", "a fiver, fifty dollars, five dollars and ten cents"),
        ("R2", "R2 unit"),
        ("Don, don't", "dawn, don't"),
        ("私は東京へ", "私はとうきょうへ"),
    ],
)
def test_entries_override_every_rule(written, said):
    assert spoken(written, pronunciations=LIST) == said


def test_entries_apply_with_normalize_off_and_keep_word_positions():
    reading = Reader(normalize=False, pronunciations=LIST).read("nginx, SQL Server")
    assert reading.spoken == "engine X, the database"
    assert reading.words == (
        SourceWord("nginx,", 0, 2, 0, 6),
        SourceWord("SQL", 2, 3, 7, 10),
        SourceWord("Server", 3, 4, 11, 17),
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        '{"Zoë": "zo ee", "E=mc2": "energy"}',
        "# Names\r\n\r\nZoë=zo ee\r\nE=mc2 = energy\r\n",
        "Zoë\tzo ee\nE=mc2\tenergy",
    ],
)
def test_files(tmp_path, content, encoding):
    (path := tmp_path / "list").write_bytes(content.encode(encoding))
    assert spoken("Zoë E=mc2", pronunciations=Pronunciations.from_file(path)) == "zo ee energy"


def read(tmp_path, content):
    (path := tmp_path / "list").write_text(content, "utf-8")
    return read_pronunciations(path)


@pytest.mark.parametrize("note", ["", " # as in a = b", "\t#note", "  // note"])
@pytest.mark.parametrize("marker", ["", "- ", "* ", "1. ", "12)\t", "•\t"])
def test_a_line_is_read_as_meant(tmp_path, marker, note):
    for sign in ["=", " = ", "=>", " => ", " =", "= ", " := ", "\t", "\t\t", "\t=\t", " \t "]:
        for side in ["{}", '"{}"', "'{}'", "“{}”", "`{}`", "**{}**"]:
            line = marker + side.format("SQL") + sign + side.format("see quel") + note
            assert read(tmp_path, line) == {"SQL": "see quel"}, line


@pytest.mark.parametrize(
    ("content", "entries"),
    [
        ("C# = C sharp # a language", {"C#": "C sharp"}),
        ("Apt #5 = flat five", {"Apt #5": "flat five"}),
        ("#1 = number one\n# = hash", {"#1": "number one", "#": "hash"}),
        ("- = dash\n*\tstar\n>= = at least", {"-": "dash", "*": "star", ">=": "at least"}),
        ("'em = them\n5\" = five inches", {"'em": "them", '5"': "five inches"}),
        ('"1. FC" = "a = b # c",', {"1. FC": "a = b # c"}),
        ('um =\ner = ""', {"um": "", "er": ""}),
        ("Word\tPronunciation\nSQL\tsequel\t\t", {"SQL": "sequel"}),
    ],
)
def test_signs_can_be_part_of_an_entry(tmp_path, content, entries):
    assert read(tmp_path, content) == entries


@pytest.mark.parametrize(
    "line",
    [
        "SQL\tsequel\tnoun",
        "SQL = sequel\tnoun",
        "SQL = sequel = noun",
        "SQL = sequel | noun",
        '"SQL" = "sequel" "noun"',
        "SQL = sequel; nginx = engine X",
        '"SQL = sequel"',
        '"SQL = sequel',
        "SQL = # to do",
        "SQL == sequel",
        "SQL: sequel",
        "= sequel",
        "- SQL",
    ],
)
def test_a_line_that_is_not_understood_is_named(tmp_path, line):
    with pytest.raises(BadInputError, match="list, line 3: expected"):
        read(tmp_path, f"a = b\n\n{line}\n")


def test_a_file_of_comments_alone_gives_a_warning(tmp_path, caplog):
    assert read(tmp_path, "#\n#note\n## a = b\n# ==== Names ====\n// a = b") == {}
    assert "list has no pronunciations" in caplog.text


@pytest.mark.parametrize("content", ["a = b\na = b\na = c", '{"a": "b", "a": "c"}'])
def test_an_entry_that_is_overridden_is_named(tmp_path, caplog, content):
    assert read(tmp_path, content) == {"a": "c"}
    (warning,) = caplog.messages
    assert warning.endswith("'a' is listed again, so 'b' is unused")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "a = b\nno sign here", "line 2"),
        ("a.json", '{"a": }', "not valid JSON"),
        ("a.json", "[]", "one JSON object"),
        ("a.json", '{"a": 1}', "'a'"),
        ("a.json", '{" ": "b"}', "must map some text"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, name, content, message):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(BadInputError, match=message):
        Pronunciations.from_file(path)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("Nguyen = /wɪn/", "⟦wˈɪn⟧"),
        ("Nguyen = Doctor /ŋwiˈɛn/  # a note", "Doctor ⟦ŋwiˈɛn⟧"),
        ('Nguyen = <phoneme alphabet="ipa" ph="wɪn">Nguyen</phoneme>', "⟦wˈɪn⟧"),
        ('<phoneme alphabet="cmu-arpabet" ph="W IH1 N">Nguyen</phoneme>', "⟦wˈɪn⟧"),
        ("Nguyen = [Nguyen](/wˈIn/)", "⟦wˈaɪn⟧"),
        ("Nguyen = he/she/they", "he/she/they"),
    ],
)
def test_phonemes_in_a_list(tmp_path, line, said):
    (path := tmp_path / "list").write_text(line, "utf-8")
    listed = Pronunciations.from_file(path).through(lambda ipa: f"⟦{ipa}⟧")
    assert spoken("Nguyen", pronunciations=listed) == said


def test_a_callers_entry_wins_unless_it_is_shorter_or_cannot_be_said():
    both = Pronunciations({"sql": "squeal", "nginx": "/ɛn/"}).over(LIST).through(lambda _: None)
    assert spoken("SQL, SQL Server, nginx", pronunciations=both) == "squeal, the database, engine X"
