"""Marks a short science answer: one point for each idea of the rubric that it mentions."""

MODEL = "keywords-2"

# For each topic, its ideas; for each idea, the textbook's wording and then others that are accepted.
RUBRIC = {
    "rain": {
        "evaporation": ["evaporat", "turns into vapour"],
        "cooling": ["cool", "colder", "chill"],
        "condensation": ["condens", "forms droplets", "back into liquid"],
    },
    "leaves": {
        "light": ["light", "sun"],
        "carbon dioxide": ["carbon dioxide", "co2"],
        "glucose": ["glucose", "sugar"],
    },
    "circuit": {
        "more resistance": [
            "resistance increases",
            "resistance goes up",
            "resistance doubles",
            "more resistance",
            "higher resistance",
        ],
        "less current": ["current decreases", "current falls", "current drops", "less current", "smaller current"],
        "dimmer bulbs": ["dimmer", "less bright", "fainter"],
    },
}


def grade(case, rubric=RUBRIC):
    answer = case.input["answer"].lower()
    ideas = rubric[case.input["topic"]]
    found = [idea for idea, wordings in ideas.items() if any(wording in answer for wording in wordings)]
    missing = [idea for idea in ideas if idea not in found]
    explanation = f"Credit for: {', '.join(found) or 'nothing'}. Missing: {', '.join(missing) or 'nothing'}."
    return {"score": len(found), "output": explanation, "model": MODEL}
