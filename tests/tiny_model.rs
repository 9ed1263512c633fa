//! The files of a model of SmolVLM's family, with two narrow layers of random weights in two shards.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use vlm::Matrix;

const WIDTH: usize = 64;
const VOCABULARY: usize = 640;
const SPECIAL: [&str; 4] = ["<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>"];

pub fn files() -> BTreeMap<String, Vec<u8>> {
    let config = json!({
        "model_type": "idefics3",
        "text_config": { "hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": VOCABULARY },
        "vision_config": { "hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 64, "patch_size": 8 },
    });
    let (text, rest): (BTreeMap<_, _>, _) = weights().into_iter().partition(|(name, _)| name.contains("text_model"));
    let (mut files, mut places) = (BTreeMap::new(), BTreeMap::new());
    for (file, shard) in [("model-1.safetensors", text), ("model-2.safetensors", rest)] {
        files.insert(file.to_owned(), vlm::write_matrices(&shard).unwrap());
        places.extend(shard.into_keys().map(|name| (name, file)));
    }
    let index = json!({ "weight_map": places });
    let texts = [("config.json", config), ("tokenizer.json", tokenizer()), ("model.safetensors.index.json", index)];
    files.extend(texts.map(|(name, value)| (name.to_owned(), value.to_string().into_bytes())));
    files
}

fn weights() -> BTreeMap<String, Matrix> {
    let (mut all, mut random, w) = (BTreeMap::new(), rand_chacha::ChaCha8Rng::seed_from_u64(1), WIDTH);
    let mut add = |name: String, rows: usize, width: usize| {
        let (centre, bound) =
            if name.contains("norm") { (1.0, 0.1) } else { (0.0, (3.0 / width.max(w) as f32).sqrt()) };
        let mut values = || (0..rows * width).map(|_| centre + random.random_range(-bound..bound)).collect();
        all.insert(format!("model.{name}"), Matrix { width, values: values() });
    };
    add("text_model.embed_tokens.weight".into(), VOCABULARY, w);
    add("text_model.norm.weight".into(), w, 1);
    add("connector.modality_projection.proj.weight".into(), w, 4 * w);
    add("vision_model.embeddings.position_embedding.weight".into(), 64, w);
    let attention = [("q", w), ("k", w / 2), ("v", w / 2), ("o", w)]
        .map(|(part, rows)| (format!("self_attn.{part}_proj"), rows, w));
    let others = [
        ("mlp.gate_proj", 2 * w, w),
        ("mlp.up_proj", 2 * w, w),
        ("mlp.down_proj", w, 2 * w),
        ("input_layernorm", w, 1),
        ("post_attention_layernorm", w, 1),
    ];
    for (part, rows, width) in
        attention.into_iter().chain(others.map(|(part, rows, width)| (part.to_owned(), rows, width)))
    {
        (0..2).for_each(|layer| add(format!("text_model.layers.{layer}.{part}.weight"), rows, width));
    }
    let attention = ["q", "k", "v", "out"].map(|part| (format!("encoder.layers.0.self_attn.{part}_proj"), w, w));
    let block = [("mlp.fc1", 2 * w, w), ("mlp.fc2", w, 2 * w), ("layer_norm1", w, 1), ("layer_norm2", w, 1)];
    let block = block.map(|(part, rows, width)| (format!("encoder.layers.0.{part}"), rows, width));
    let ends = [("embeddings.patch_embedding".to_owned(), w, 3 * 8 * 8), ("post_layernorm".to_owned(), w, 1)];
    for (part, rows, width) in attention.into_iter().chain(block).chain(ends) {
        add(format!("vision_model.{part}.weight"), rows, width);
        add(format!("vision_model.{part}.bias"), rows, 1);
    }
    all
}

/// Byte-level BPE, in which each word of a report is one token, so that a report is as short as with the real one.
fn tokenizer() -> Value {
    // Bytes that do not print stand as the characters from U+0100 on.
    let prints = |byte: &u32| matches!(byte, 33..=126 | 161..=172 | 174..=255);
    let bytes = (0..256).filter(prints).chain(256..256 + 68).filter_map(char::from_u32).map(String::from);
    let (mut tokens, mut merges): (Vec<String>, Vec<_>) =
        (SPECIAL.map(String::from).into_iter().chain(bytes).collect(), vec![]);
    let words = "Stress is low raised high in the or of strength Diameter below has reached limit but growth fast and size \
                 disagree Pressure Advice monitor intensify medical therapy refer for surgery urgent intervention stress \
                 what this patient wall pressure guidelines available No data";
    for word in words.split(' ') {
        let mut start = "Ġ".to_owned();
        for letter in word.chars() {
            let longer = format!("{start}{letter}");
            if !tokens.contains(&longer) {
                tokens.push(longer.clone());
                merges.push(json!([start, letter]));
            }
            start = longer;
        }
    }
    let special = |(id, content): (usize, &str)| json!({ "id": id, "content": content, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false, "special": true });
    let level = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true });
    json!({
        "version": "1.0",
        "added_tokens": SPECIAL.into_iter().enumerate().map(special).collect::<Vec<_>>(),
        "pre_tokenizer": level,
        "decoder": level,
        "model": { "type": "BPE", "vocab": tokens.into_iter().zip(0..).collect::<BTreeMap<String, u32>>(), "merges": merges },
    })
}
