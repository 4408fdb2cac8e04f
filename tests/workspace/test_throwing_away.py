"""Large folders leave at once, and are deleted in the background."""

from pathlib import Path

import pytest

from sizeup.environment import data_dir
from sizeup.workspace.disk import throw_away
from tests.support.processes import wait_until


@pytest.fixture
def install(tmp_path):
    (folder := tmp_path / "node_modules").mkdir()
    for number in range(200):
        (folder / f"{number}.js").touch()
    return folder


def test_the_trash_is_emptied_with_what_a_killed_process_left_in_it(install, tmp_path):
    (trash := Path(data_dir(), "trash")).joinpath("earlier").mkdir(parents=True)
    (kept := tmp_path / "kept").mkdir()
    (kept / "mine").touch()
    (install / "link").symlink_to(kept)
    throw_away(f"{install}/")
    assert not install.exists()
    wait_until(lambda: not any(trash.iterdir()))
    assert (kept / "mine").exists()


def test_of_a_link_to_a_large_folder_only_the_link_goes(install, tmp_path):
    (link := tmp_path / "link").symlink_to(install)
    throw_away(f"{link}/")
    assert not link.is_symlink() and len(list(install.iterdir())) == 200


def test_without_a_trash_the_folder_is_deleted_where_it_is(install):
    Path(data_dir()).mkdir(parents=True)
    Path(data_dir(), "trash").touch()
    throw_away(str(install))
    assert not install.exists()
