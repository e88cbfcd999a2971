import orjson
import pytest

from devtrends.config.settings import AlertSettings
from devtrends.pipeline.notify.alarms import webhook_request
from tests.samples import api, posts
from tests.simweb import faults

ALERT = {"event": "alarm", "source": "a", "kind": "drift", "message": "<!channel> @everyone ```"}


async def test_alerts_wait_in_the_outbox_and_arrive_in_order(rig, web):
    hook = web.serve("/hook", faults.status(500), host=1)
    url = web.serve("/api", posts([1], title="name"), posts([1]))
    rig.configure({"api": api(url)}, alerts={"webhook": hook})
    await rig.poll()
    await rig.poll()
    refused = len(web.seen(hook))
    web.serve("/hook", "ok", host=1)
    await rig.poll()
    await rig.poll()
    alarm, recovery = (seen.json() for seen in web.seen(hook)[refused:])
    assert (alarm["event"], alarm["source"], alarm["kind"]) == ("alarm", "api", "drift")
    assert "headline" in alarm["message"]
    assert recovery["event"] == "recovery"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (
            "https://hooks.slack.com/services/x",
            {"text": "devtrends: a drift: &lt;!channel&gt; @everyone ```", "mrkdwn": False},
        ),
        (
            "https://discord.com/api/webhooks/x",
            {
                "content": "```\ndevtrends: a drift: <!channel> @everyone '''\n```",
                "allowed_mentions": {"parse": []},
            },
        ),
        ("https://example.test/hook", ALERT),
    ],
)
def test_each_service_gets_its_form_and_quoted_text_pings_nobody(url, expected):
    assert orjson.loads(webhook_request(AlertSettings(webhook=url), ALERT).body) == expected


def test_ntfy_gets_plain_text():
    request = webhook_request(AlertSettings(webhook="https://own.test/t", format="ntfy"), ALERT)
    assert request.body == b"devtrends: a drift: <!channel> @everyone ```"
    assert request.headers["Tags"] == "warning"
