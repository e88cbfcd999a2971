import pytest

from devtrends.text.html.walls import wall


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("<!DOCTYPE html><title>Just a moment...</title><p>Wait", "a bot challenge"),
        ("<html><title>Making sure you&#39;re not a bot!</title>", "a bot challenge"),
        ("<html><script src='/_Incapsula_Resource?x'></script>", "a bot challenge"),
        ("<html><body><p>Checking your browser before accessing a.test.", "a bot challenge"),
        ("<html><title>Login • Photos</title><form><input type=password>", "a login wall"),
        ("<html><title>My blog</title><p>Posts about Rust.", None),
        ("<rss><channel><title>Just a moment...</title>", None),
        ('{"title": "<html>Checking your browser"}', None),
        ("", None),
    ],
)
def test_a_wall_in_place_of_a_feed_is_named(body, name):
    assert wall(body.encode()) == name
