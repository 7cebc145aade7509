import pickle
import random

import pandas as pd
import pytest

from graphkin import GraphkinError, JobError


def test_a_job_has_its_verdict_figures_and_curves(client, ctr):
    assert (ctr.state, ctr.result.model.name, ctr.result.model.version) == ("succeeded", "ctr", 1)
    assert "AUC" in ctr.result.verdict
    assert repr(ctr) == f"<Job {ctr.id}, succeeded: {ctr.result.verdict}>"
    assert any(name.endswith("auc") and value > 0.9 for name, value in ctr.result.figures.items())
    losses = ctr.to_pandas().loss
    assert losses.iloc[-1] < losses.iloc[0]
    assert client.job(ctr.id).result == ctr.result
    assert ctr.id in [job.id for job in client.jobs()]
    assert ("ctr", "rank", 1) in [(model.name, model.task, model.live) for model in client.models()]
    assert client.promote("ctr@1").live == 1
    with pytest.raises(GraphkinError, match="ctr"):
        client.rollback("ctr")


def test_nobody_in_a_frame_a_file_or_a_list_of_exclusions_is_in_the_audience(client, tmp_path):
    (tmp_path / "stop.csv").write_text("E-mail Address\nuser44@example.com\n")
    crm = pd.DataFrame({"id": [48, None], "email": [None, "USER52@example.com"]})
    exclude = [str(tmp_path / "stop.csv"), crm, 56, "user60@example.com"]
    client.train("lookalike", "fans", seeds=pd.Series(range(4, 44, 4)), exclude=exclude, model="ppr")
    reply = client.audience("fans", top="all", exclude=[64])
    users = reply.to_pandas()
    assert (reply.model, reply.version) == ("fans", 1)
    assert set(users.id) == {str(user) for user in range(1, 121) if user % 4 or user > 64}
    scores = client.score("fans", pd.concat([users, pd.DataFrame({"id": ["nobody"]})])).to_pandas()
    assert scores.score.tolist()[:-1] == pytest.approx(users.score.tolist())
    assert scores.unknown.tolist() == [False] * len(users) + [True]


def test_a_job_that_fails_raises_its_error(client):
    nodes = {"user": {"file": pd.DataFrame({"id": [1]}), "id": "nameless"}}
    with pytest.raises(JobError, match="nameless") as caught:
        client.load(nodes=nodes, replace=True, as_of=pd.Timestamp.now("UTC"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.job.state) == ("bad-input", "failed")


def test_a_link_model_scores_pairs_as_tuples_or_as_a_frame(client):
    client.train("link", "ties", target="listen", hidden=4, rounds=1)
    pairs = pd.DataFrame({"dst": ["a1", "nobody"], "note": "x", "src": [1.0, 2.0]}, index=[5, 9])
    frame = client.link("ties", pairs).to_pandas()
    assert frame.score.isna().to_dict() == frame.unknown.to_dict() == {5: False, 9: True}
    assert client.link("ties", [(1, "a1")]).scores[0].score == pytest.approx(frame.score[5])


def test_a_feed_learns_from_a_frame_of_impressions_and_is_a_scene_at_once(client):
    draw = random.Random(3)
    rows = []
    for at in range(400):
        device = draw.choice(["phone", "tv"])
        time = pd.Timestamp("2026-01-20") + pd.Timedelta(minutes=at)
        for artist in draw.sample(range(40), 6):
            # Jazz and rock are taken on a phone, and the others on a television.
            rows.append((at % 120 + 1, f"a{artist}", time, device, (artist % 4 < 2) == (device == "phone")))
    shown = pd.DataFrame(rows, columns=["user", "artist", "time", "device", "click"])
    job = client.train("feed", "foryou", target="listen", channels=["trending"], impressions=shown)
    assert "helps and is kept" in job.result.verdict
    for device, genres in {"phone": {"jazz", "rock"}, "tv": {"folk", "pop"}}.items():
        reply = client.recommend("foryou", 1, top=5, context={"device": device}, fields=["genre"])
        assert set(reply.to_pandas().genre) <= genres


def test_a_job_can_be_left_to_run_and_cancelled(client):
    job = client.train("link", "ties", target="listen", rounds=1000, patience=1000, wait=False)
    with pytest.raises(TimeoutError):
        client.wait(job, timeout=0)
    assert client.cancel(job).state == "cancelled"
    with pytest.raises(JobError, match="was cancelled"):
        client.wait(job)


def test_a_wrong_setting_is_refused_before_any_job(client):
    with pytest.raises(GraphkinError, match="roundz"):
        client.train("recall", "music", target="listen", roundz=1)
    with pytest.raises(FileNotFoundError):
        client.train("rank", "ctr", samples="no such file.csv")
    with pytest.raises(ValueError, match="In the column age: inf"):
        client.upload(pd.DataFrame({"age": [float("inf")]}))


def test_a_download_is_the_files_bytes(client):
    seeds = client.upload([4, "nobody"], kind="list")
    assert b"2,unknown,nobody" in client.download("audiences/unmatched", seeds=seeds.id)
