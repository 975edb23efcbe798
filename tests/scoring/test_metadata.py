import pytest

from unhiss.errors import UnhissError
from unhiss.scoring.metadata import read_metadata

EXPECTED = {
    "a": {"noise": "café", "snr_db": "2.5", "text": "Yes, please."},
    "b": {"noise": "bus", "snr_db": "-5", "text": "No."},
}


def read(tmp_path, content, ids="ab"):
    path = tmp_path / "metadata.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_metadata(path, list(ids))


@pytest.mark.parametrize(
    "content",
    [
        'id,noise,snr_db,text\na,café,2.5,"Yes, please."\nb,bus,-5,No.\n',
        "\ufeffID;Noise;SNR_dB;Text\r\nA;café;2,5;Yes, please.\r\n;;;\r\n\r\nB;bus;-5,0;No.\r\n;;;\r\n",
        'sep=,\nMy set, by file\n\n"id", noise ,SNR (dB),text,,\n'
        'a , café,"2,50","Yes,\nplease.",,\nb,bus,−5 dB,No.',
        "text\tsnr\tnoise\tfile_name\rYes, please.\t+2.5\tcafé\tnoisy\\a.WAV\rNo.\t-5E0\tbus\tnoisy/b.flac\r",
        'id,noise,snr_db,text\na,café,2.5,"Yes, please."\n'
        "id,noise,snr_db,text\nb,bus,-5,No.\nz,,n/a,\nTotal,,900,",
    ],
    ids=["tidy", "european spreadsheet", "typed by hand", "tabs and paths", "joined, with other rows"],
)
def test_every_way_of_saving_gives_the_same_table(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,noise\na,café\nb,bus".encode("cp1252"), "not UTF-8"),
        ("id,noise\na,bus\nb,bus".encode("utf-16-le"), "not UTF-8"),
        ("clip,noise\na,bus\nb,bus", "a column named id"),
        ("", "a column named id"),
        ("id,noise\na,bus", "no row.* for b"),
        ("id,noise\na,bus\nb,bus\na,car", "line 4: a has another row"),
        ("id,snr_db\na,2,5\nb,1", "line 2: more cells than headings"),
        ("id,snr_db\na,1\nb,loud", "line 3: the SNR 'loud'"),
        ("id,snr_db\na,1\nb,45779", "line 3: the SNR '45779'"),
        ("id,snr,SNR_dB\na,1,2\nb,1,2", "two columns named snr_db"),
    ],
)
def test_a_doubtful_table_names_its_cause(tmp_path, content, message):
    with pytest.raises(UnhissError, match=message):
        read(tmp_path, content)


def test_numbers_get_one_spelling_unless_they_are_ambiguous(tmp_path):
    cells = ["0,50", "0.5", "０．５", "12.0", "1,200", "007"]
    content = "id;value;snr\n" + "".join(f"{index};{cell};n/a\n" for index, cell in enumerate(cells))
    values = ["0.5", "0.5", "0.5", "12", "1,200", "007"]
    assert list(read(tmp_path, content, "012345").values()) == [{"value": value} for value in values]
