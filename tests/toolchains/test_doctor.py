from ptxlab import paths
from ptxlab.pipeline import doctor


def test_doctor_gives_versions_and_cures(tmp_path, monkeypatch):
    monkeypatch.setenv("PTXLAB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "ptxlab.toml").write_text('[toolchains.mine]\nkind = "clang"\npath = "no-such-clang"')
    found = {finding.name: finding for finding in doctor.findings()}
    assert all(finding.ok for finding in found.values() if finding.needed)
    assert found["gcc"].text.endswith("offload")
    assert found["ptxas"].text.startswith("13.0")
    assert str(paths.cache()) in found["ptxlab"].text
    assert (found["mine"].ok, found["mine"].needed) == (False, False)
    assert found["mine"].text == "no-such-clang was not found: give the toolchain its full path"
