"""The configs of tiny models. Any window is far shorter than the restaurants' texts."""

WINDOW = 6
ENCODER_DECODERS = "t5 mt5 longt5 t5gemma bart mbart mbart50 m2m_100 led"
DECODERS = """gpt2 gpt_neo gpt_neox openai-gpt llama mistral phi3 gemma2 gemma3_text qwen2 qwen3
bloom lfm2 mamba"""
FAMILIES = [*ENCODER_DECODERS.split(), *DECODERS.split()]


def tiny_config(family, dropout, **ids):
    from transformers import AutoConfig

    t5 = {
        "d_model": 32,
        "d_kv": 16,
        "d_ff": 32,
        "num_layers": 1,
        "num_heads": 2,
        "dropout_rate": dropout,
        "decoder_start_token_id": ids["pad_token_id"],
    }
    bart = {"d_model": 32, "dropout": dropout, "attention_dropout": 0.0}
    for side in ("encoder", "decoder"):
        bart |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 32}
        bart[f"{side}_layerdrop"] = 0.0
    bart["decoder_start_token_id"] = ids["eos_token_id"]
    mbart = bart | {"decoder_start_token_id": None}  # As in the published ones.
    gpt2 = {"n_embd": 32, "n_layer": 1, "n_head": 2}
    gpt2 |= dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), dropout)
    llama = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    grouped = llama | {"num_key_value_heads": 1, "head_dim": 16}
    windowed = grouped | {"sliding_window": WINDOW}
    mixed = windowed | {"layer_types": ["sliding_attention", "full_attention"]}
    settings = {
        "t5": t5,
        "mt5": t5,
        "longt5": t5 | {"local_radius": WINDOW // 2},
        "t5gemma": {"encoder": mixed | ids, "decoder": mixed | ids},
        "bart": bart,
        "mbart": mbart,
        "mbart50": mbart,
        "m2m_100": bart,
        "led": bart | {"attention_window": WINDOW, "max_encoder_position_embeddings": 300},
        "gpt2": gpt2,
        "openai-gpt": gpt2,
        "gpt_neo": {
            "hidden_size": 32,
            "num_layers": 2,
            "num_heads": 2,
            "attention_types": [[["global", "local"], 1]],
            "window_size": WINDOW,
        },
        "gpt_neox": llama,
        "llama": llama,
        "mistral": windowed,
        "phi3": windowed,
        "gemma2": mixed,
        "gemma3_text": mixed,
        "qwen2": mixed | {"use_sliding_window": True},
        "qwen3": grouped,
        "bloom": {"hidden_size": 32, "n_layer": 1, "n_head": 2},
        "lfm2": grouped | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8},
        "mamba": {"hidden_size": 32, "num_hidden_layers": 1, "state_size": 4},
    }[family]
    return AutoConfig.for_model(family.removesuffix("50"), **settings, **ids)
