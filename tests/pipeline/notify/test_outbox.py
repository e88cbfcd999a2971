from tests.samples import api, posts
from tests.simweb import faults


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
