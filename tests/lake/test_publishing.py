import pytest

from cflib import InputError
from cflib.lake.files import Location
from cflib.lake.publishing import publishing


class Killed(BaseException):
    pass


def fill(folder, text):
    (folder / "lists").write_json(text)
    (folder / "run.json").write_json({"cflib": {"files": ["lists"]}})


def publish(output, text):
    with publishing(output, True, []) as folder:
        fill(folder, text)


def published(output):
    assert output.names() == ["_SUCCESS", "lists", "run.json"]
    return (output / "lists").read_json()


@pytest.fixture
def output(spark, tmp_path):
    output = Location(spark, tmp_path / "out")
    publish(output, "old")
    return output


@pytest.mark.parametrize("steps", range(8))
def test_a_run_killed_at_any_step_leaves_a_whole_result(output, monkeypatch, steps):
    allowed = iter(range(steps))

    def dying(action):
        def step(*arguments):
            # Once dead, it stays dead: no clean-up code gets to change a file.
            if next(allowed, None) is None:
                raise Killed
            return action(*arguments)

        return step

    with monkeypatch.context() as patch, pytest.raises(Killed):
        for name in ("make_folder", "move_to", "remove"):
            patch.setattr(Location, name, dying(getattr(Location, name)))
        publish(output, "new")
        raise Killed
    # The retry recovers what there was, even if it then fails itself.
    with pytest.raises(ZeroDivisionError), publishing(output, True, []):
        raise ZeroDivisionError
    assert published(output) == ("new" if steps >= 4 else "old")
    publish(output, "retried")
    assert (published(output), output.parent.names()) == ("retried", ["out"])


def test_of_two_runs_on_one_output_the_first_to_finish_wins(output):
    with pytest.raises(InputError, match="Another run"), publishing(output, True, []) as slow:
        publish(output, "fast")
        slow.make_folder()
        fill(slow, "slow")
    assert (published(output), output.parent.names()) == ("fast", ["out"])


def test_a_linked_output_is_replaced_behind_its_link(spark, output, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "out")
    link = Location(spark, tmp_path / "link")
    publish(link, "new")
    assert (published(output), (tmp_path / "link").is_symlink()) == ("new", True)
    with (
        pytest.raises(InputError, match="holds the input"),
        publishing(link, True, [output / "lists"]),
    ):
        pass


def test_a_strangers_folder_is_never_replaced(spark, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/run.json").write_text('{"tool": "other"}')
    with pytest.raises(InputError, match="did not write"):
        publish(Location(spark, tmp_path / "theirs"), "new")
    assert (tmp_path / "theirs/run.json").read_text() == '{"tool": "other"}'


def test_without_atomic_renames_the_marker_comes_after_the_move(output, monkeypatch):
    monkeypatch.setattr("cflib.lake.publishing.ATOMIC_RENAME", ())
    move, arrivals = Location.move_to, []
    monkeypatch.setattr(Location, "move_to", lambda a, b: arrivals.append(b.name) or move(a, b))
    publish(output, "new")
    assert published(output) == "new"
    assert arrivals.index("out") < arrivals.index("_SUCCESS")
