from steelyard.config.environment import read_environment


def test_the_environment_wins_inside_a_reference_too(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("SIZE=small\nCHAT_MODEL=house-${SIZE}\n")
    assert read_environment(tmp_path).values["CHAT_MODEL"] == "house-small"
    monkeypatch.setenv("SIZE", "large")
    assert read_environment(tmp_path).values["CHAT_MODEL"] == "house-large"
