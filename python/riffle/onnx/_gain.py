def why_not(nodes, values):
    return None
