"""Claude's own API."""

import langchain_anthropic

from hafiz.providers.surrogates import MendsItsStream


class ChatAnthropic(MendsItsStream, langchain_anthropic.ChatAnthropic):
    pass
