"""The keys that a model takes from the environment. Asking the model library would take seconds."""

from playhead.values.json import Json

VARIABLES = """
    ALIBABA_API_KEY ANTHROPIC_API_KEY AWS_BEARER_TOKEN_BEDROCK AZURE_OPENAI_API_KEY AZURE_VOICELIVE_API_KEY
    CEREBRAS_API_KEY CLOUDFLARE_API_TOKEN COPILOT_GITHUB_TOKEN CO_API_KEY CRUSOE_API_KEY DASHSCOPE_API_KEY
    DEEPSEEK_API_KEY ELEVENLABS_API_KEY FIREWORKS_API_KEY GEMINI_API_KEY GITHUB_API_KEY GITHUB_COPILOT_API_KEY
    GITHUB_COPILOT_API_TOKEN GOOGLE_API_KEY GROQ_API_KEY HEROKU_INFERENCE_KEY HF_TOKEN META_API_KEY
    MISTRAL_API_KEY MOONSHOTAI_API_KEY NEBIUS_API_KEY OLLAMA_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY
    OTARI_API_KEY OVHCLOUD_API_KEY PYDANTIC_AI_GATEWAY_API_KEY SAMBANOVA_API_KEY SNOWFLAKE_TOKEN STAV_API_KEY
    SYSTEM_ONE_API_KEY TOGETHER_API_KEY TYPESAFE_API_KEY VERCEL_AI_GATEWAY_API_KEY VERCEL_OIDC_TOKEN
    VLLM_API_KEY VOYAGE_API_KEY XAI_API_KEY ZAI_API_KEY
""".split()  # noqa: SIM905


def may_take_one(config: Json) -> bool:
    """One with an `api_key` or a `base_url` takes none, but an input may make either null."""
    if not isinstance(config, dict):
        return True
    given = (config.get(key) for key in ("api_key", "base_url"))
    return not any(text and "inputs" not in str(text) for text in given)
