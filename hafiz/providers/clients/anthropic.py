"""Claude's own API."""

import langchain_anthropic

from hafiz.providers.notes import HidesNotes
from hafiz.providers.surrogates import MendsItsStream


class ChatAnthropic(HidesNotes, MendsItsStream, langchain_anthropic.ChatAnthropic):
    pass
