def style(case, output):
    return {"words": len(output.text.split()), "ends": output.text.endswith(".")}
