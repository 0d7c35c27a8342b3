from crowdweb.votes.counting import Count, Rules, recount  # noqa: F401
