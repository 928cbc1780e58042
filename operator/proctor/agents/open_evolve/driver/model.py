"""OpenEvolve's model client, with the changes that AgentCompass makes to it."""

from typing import Any

from openevolve.llm.openai import OpenAILLM


class ModelClient(OpenAILLM):
    def __init__(self, body: dict[str, Any], config: Any) -> None:
        super().__init__(config)
        self._body = body

    async def _call_api(self, params: dict[str, Any]) -> str:
        # This blocks, so that only the HTTP client's timeout applies and no request is left running.
        assert self.client
        body = {name: value for name, value in (params | self._body).items() if value is not None}
        reply = self.client.chat.completions.create(
            model=params["model"], messages=params["messages"], extra_body=body
        )
        if not reply.choices:  # a router's error may come under status 200
            raise RuntimeError(f"the answer has no choices: {getattr(reply, 'error', reply)}")
        message = reply.choices[0].message
        texts = (getattr(message, name, None) for name in ("content", "reasoning_content", "reasoning"))
        return next((text for text in texts if text and isinstance(text, str)), "")
