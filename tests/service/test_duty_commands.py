"""The client and the command line, from a pass to its review."""

import json

import httpx
import pytest

from scarpwatch import Client
from tests.service.desk import FRESH, QUARRY, SLIDE, polygon, scene_with
from tests.service.support import KEYS


def test_the_commands_of_a_review(desk, command, site, tmp_path):
    job = desk.detect(scene_with(QUARRY, SLIDE), site=site)
    assert job in command("jobs", "--site", site)
    assert "no landslide 7" in command("review", job, 1, 7, "--state", "rejected", status=1)
    assert "give a state" in command("review", job, 1, status=1)
    command("review", job, 1, 2, "--state", "confirmed", "--note", "[red]a\nb\u202e")
    shapes = [polygon(*FRESH), None, polygon(900, 900, 990, 990)]
    features = [{"type": "Feature", "geometry": shape} for shape in shapes]
    drawings = tmp_path / "drawn.geojson"
    drawings.write_text(
        json.dumps({"type": "FeatureCollection", "features": features}), "utf-8-sig"
    )
    assert "outside the image" in command("draw", job, drawings, "--pixels", status=1)
    lines = command("landslides", job).splitlines()
    assert (len(lines), lines[1].endswith("[red]a b"), "drawn" in lines[3]) == (4, True, True)
    assert len(command("landslides", job, "--history").splitlines()) == 4
    for flags, reviewed in ([], True), (["--original"], False):
        command("download", job, "--out", tmp_path, *flags)
        assert ("confirmed" in (tmp_path / "detections.csv").read_text("utf-8")) == reviewed
    assert "3 landslides" in command("training-set", "--job", job, "--out", tmp_path / "set")
    assert site in command("sites")
    assert len(json.loads(command("inventory", site))["features"]) == 3
    assert "urn:oasis:names:tc:emergency:cap:1.2" in command("cap", job)
    assert command("deliveries", "--job", job, "--state", "failed").startswith("id ")
    link = command("tile-link", job, "--hours", 1).splitlines()[1].split()[1]
    assert httpx.get(link.format(z=0, x=0, y=0), trust_env=False).status_code == 200


@pytest.mark.parametrize("reviewed_meanwhile", [False, True])
def test_a_broken_download_never_mixes_two_versions(
    desk, tmp_path, monkeypatch, reviewed_meanwhile
):
    job = desk.detect(scene_with(QUARRY))
    desk.judge(job, QUARRY, "rejected")
    unbroken, statuses = httpx.Response.iter_bytes, []

    def breaking(response, *arguments):
        if response.url.path.endswith(".csv"):
            statuses.append(response.status_code)
            if len(statuses) == 1:
                yield next(unbroken(response))[:-20]
                if reviewed_meanwhile:
                    desk.judge(job, QUARRY, "confirmed")
                raise httpx.ReadError("The link broke.")
        yield from unbroken(response, *arguments)

    monkeypatch.setattr(httpx.Response, "iter_bytes", breaking)
    with Client(desk.url, KEYS["north"]) as client:
        client.download(job, tmp_path)
    assert statuses == [200, 200 if reviewed_meanwhile else 206]
    whole = desk.get(f"/v1/jobs/{job}/results/detections.csv").content
    assert (tmp_path / "detections.csv").read_bytes() == whole


def test_passes_in_the_running_service(service, client, geotiff, site, tmp_path):
    assets = tmp_path / "assets.geojson"
    assets.write_text('{"type": "Point", "coordinates": [105, 27]}')
    flags = ["--url", service.url, "--out", tmp_path, "--site", site, "--assets", assets]
    run = service.run("submit", geotiff, geotiff, *flags, SCARPWATCH_API_KEY=KEYS["north"])
    assert run.returncode == 0, run.stderr
    assert "unchanged" in run.stdout
    second, first = client.jobs(site=site)
    assert second.baseline == first.id
    rejected = client.review(first.id, 1, "rejected")
    found = client.landslides(second.id)
    assert {(each.change, each.nearest_asset) for each in found} == {("unchanged", "asset 1")}
    assert [each.site_id for each in found if each.review.inherited] == [rejected.site_id]
    assert client.training_set(tmp_path / "set", site=site)["negatives"] == 1
