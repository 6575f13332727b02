"""All names of one file have one identity, and a printable name has no secrets."""

import os
import random

import pytest
from support.cli import CORPUS, run_training
from support.io import read_input, write_output

import rankvec
from rankvec.errors import RankvecError, SettingError
from rankvec.io.inputs import list_files, would_be_listed
from rankvec.io.location import Location
from rankvec.io.output_checks import check_outputs, check_overwrites

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize(
    ("text", "name", "compression"),
    [
        ("a b?c=d#e@f.GZ", "a b?c=d#e@f.GZ", ".gz"),
        ("https://user:secret@host/a.gz", "https://host/a.gz", ".gz"),
        ("HTTPS://token@host:8443/a.xz?signature=a@b.txt#c", "HTTPS://host:8443/a.xz", ".xz"),
        ("http://host:80/package@1/a.zst#part", "http://host:80/package@1/a.zst", ".zst"),
        ("http://[::1]:80/a@b", "http://[::1]:80/a@b", None),
        ("ftp://me@mail:se@cr/et@host/a", "ftp://host/a", None),
        ("http://user:se?cr#et@host/a", "http://host/a", None),
        ("s3://id:12/secret+@bucket/a.bz2", "s3://bucket/a.bz2", ".bz2"),
        ("s3://bucket/a@b?#c.gz?versionId=1", "s3://bucket/a@b?#c.gz", ".gz"),
        (" https://user:secret@host/a", " https://host/a", None),
    ],
)
def test_name_and_compression(text, name, compression):
    location = Location(text)
    assert (str(location), location.compression) == (name, compression)


def test_no_part_of_a_random_password_is_in_the_name():
    generator = random.Random(0)
    for _ in range(2000):
        password = "X" + "".join(generator.choices("X1:/@%+= ", k=generator.randrange(12)))
        scheme = generator.choice(["http", "s3", "sftp"])
        assert Location(f"{scheme}://user:{password}@host/a?key=X").name == f"{scheme}://host/a"


def test_library_messages_lose_their_secrets():
    location = Location("https://user:pass%21word@host/a?signature=secret")
    message = "login pass!word failed for /a?signature=secret, sent to https://u:p@other/b?token=t"
    with pytest.raises(RankvecError) as caught, location.wrap_errors():
        raise ValueError(message)
    assert str(caught.value) == "cannot read https://host/a: login *** failed for /a sent to https://other/b"
    assert caught.value.__cause__ is None and caught.value.__suppress_context__


@pytest.mark.parametrize(
    "template",
    [
        "./a b",
        "symlink",
        "hardlink",
        "parent/a b",
        "file://{}/a%20b",
        "file://localhost{}/a b",
        "FILE://{}/symlink",
    ],
)
def test_every_name_of_an_input_is_refused_as_an_output(working_directory, template):
    (working_directory / "a b").write_bytes(CORPUS)
    os.symlink("a b", "symlink")
    os.link("a b", "hardlink")
    os.symlink(".", "parent")
    alias = template.format(working_directory)
    assert read_input(alias) == CORPUS
    for output, source in [("a b", alias), (alias, "a b")]:
        with pytest.raises(SettingError, match="would overwrite the input"):
            check_outputs([output], [source])


@pytest.mark.parametrize("template", ["./new", "symlink", "parent/new", "file://{}/n%65w"])
def test_two_names_of_a_new_file_are_refused(working_directory, template):
    os.symlink("new", "symlink")
    os.symlink(".", "parent")
    with pytest.raises(SettingError, match="two outputs"):
        check_outputs(["new", template.format(working_directory)])


def test_an_s3_object_has_one_identity():
    with pytest.raises(
        SettingError, match="the output s3a://bucket/a would overwrite the input s3://bucket/a"
    ):
        check_overwrites(["s3a://id:secret@bucket/a"], ["s3://bucket/a"])


def test_a_corpus_given_as_a_file_url_is_not_overwritten(working_directory):
    result = run_training(
        "-train", (working_directory / "corpus.txt").as_uri(), "-output", "corpus.txt", expected_status=2
    )
    assert b"would overwrite the input" in result.stderr
    assert (working_directory / "corpus.txt").read_bytes() == CORPUS


def test_a_file_url_works_as_a_directory_an_output_and_a_checkpoint(working_directory):
    (working_directory / "a b").mkdir()
    write_output((working_directory / "a b/100%.gz").as_uri(), CORPUS)
    corpus, checkpoint = (working_directory / "a b").as_uri(), (working_directory / "run 1").as_uri()
    assert list_files(corpus) == [str(working_directory / "a b/100%.gz")]
    expected = rankvec.train(corpus, size=8, iter=1, checkpoint=checkpoint).matrix
    assert (working_directory / "run 1").is_file()
    assert (rankvec.train(corpus, resume=checkpoint).matrix == expected).all()


def test_an_output_joins_a_corpus_directory_through_links_too(working_directory):
    for directory in ("texts/.hidden", "linked", "other"):
        os.makedirs(directory)
    os.symlink("../linked", "texts/link")
    os.symlink("texts/new", "link-to-new")
    outputs = ["texts/out", "linked/out", "link-to-new", "other/out", "texts/.out", "texts/.hidden/out", "-"]
    corpus = (working_directory / "texts").as_uri()
    assert [output for output in outputs if would_be_listed(output, corpus)] == outputs[:3]
