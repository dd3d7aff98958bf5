from steelyard import Reply


class Reviewer:
    version = "1"

    def __init__(self, options):
        pass

    async def complete(self, request):
        kind = "GRR" not in request.messages[-1]["content"]
        return Reply(text=f'{{"reason": "By its growl.", "pass": {str(kind).lower()}}}', model="reviewer-1")
