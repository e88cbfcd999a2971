import pytest

from devtrends.text.charset import decode

RUSSIAN = "Новая версия компилятора собирает проекты заметно быстрее, чем прежняя."
JAPANESE = "新しいコンパイラは、以前のものよりもずっと速くプロジェクトをビルドします。"
CHINESE = "新版本的编译器构建项目的速度比以前快得多，而且错误信息也更加清楚。"
FRENCH = "Le compilateur a été réécrit – c’est déjà plus rapide."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_saved_file_is_read_whatever_its_meta_tag_says(encoding):
    page = f'<html><head><meta charset="iso-8859-1"></head><p>{RUSSIAN}'
    assert decode(page.encode(encoding), "text/html; charset=latin1") == page


@pytest.mark.parametrize(
    ("text", "encoding", "declaration", "header"),
    [
        (RUSSIAN, "koi8-r", "", "text/html; charset=KOI8-R"),
        (RUSSIAN, "cp1251", "<meta charset=windows-1251>", ""),
        (JAPANESE, "cp932", '<meta http-equiv=x content="text/html; charset=x-sjis">', ""),
        (JAPANESE, "iso2022_jp", '<?xml version="1.0" encoding="ISO-2022-JP"?>', ""),
        (CHINESE + "镕", "gbk", "<meta charset='gb2312'>", ""),
        (FRENCH, "cp1252", '<meta charset="iso-8859-1">', ""),
        ("Programação", "latin-1", '<?xml version="1.0" encoding="ISO-8859-1"?>', ""),
        ("Päätös", "latin-1", '<?xml version="1.0" encoding="ISO-8859-1"?>', ""),
        ("Päätös", "latin-1", "", "text/xml; charset=latin1"),
        # Declarations that are missing or name no charset.
        (FRENCH, "utf-8", "", "text/html; charset=punycode"),
        (FRENCH, "cp1252", "", ""),
        (RUSSIAN, "cp1251", "", ""),
        (JAPANESE * 3, "cp932", "", ""),
        (CHINESE * 3, "gbk", "", ""),
    ],
)
def test_text_survives_its_encoding(text, encoding, declaration, header):
    page = f"{declaration}<p>{text}</p>"
    assert decode(page.encode(encoding), header) == page


def test_one_stray_byte_does_not_garble_the_rest():
    assert decode(RUSSIAN.encode() + b"\xff", "text/html; charset=utf-8") == RUSSIAN + "\ufffd"
