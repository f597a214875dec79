"""How many examples a property test tries."""

import os


def examples(in_ci):
    """All of them where CI is set, as .ci/run does. Elsewhere a quarter, to save time."""
    return in_ci if os.environ.get("CI") else in_ci // 4
