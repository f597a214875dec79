"""Memory across threads, through langgraph-sdk. Start `hafiz serve` or `langgraph dev` first."""

import asyncio
import os

from langgraph_sdk import get_client


async def main() -> None:
    url = os.environ.get("HAFIZ_URL", "http://127.0.0.1:2024")
    async with get_client(url=url, api_key=None) as client:
        for text in ("اسمي سارة وأعمل في الهندسة", "ما اسمي وما مهنتي؟"):
            thread = await client.threads.create()  # a new conversation each time
            print(f"> {text}")
            async for part in client.runs.stream(
                thread["thread_id"],
                "assistant",
                input={"messages": [{"role": "user", "content": text}]},
                context={"user_id": "example"},
                stream_mode="messages-tuple",
            ):
                if part.event == "error":
                    raise SystemExit(part.data["message"])
                if part.event == "messages" and part.data[0]["type"] in ("ai", "AIMessageChunk"):
                    print(part.data[0]["content"], end="", flush=True)
            print()


if __name__ == "__main__":
    asyncio.run(main())
