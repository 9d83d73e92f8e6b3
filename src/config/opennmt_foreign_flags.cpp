// The flags of OpenNMT-py 1 to 3 that `train` does not honour, and those of Trainer's that do not
// fit a translator.
#include "opennmt_draft.hpp"

namespace lockstep {
namespace {

// clang-format off
void add_flags_of_other_models(OptionTable& table) {
  table.no_effect({"attention_dropout*"}, "OpenNMT's LSTM attention has no dropout either");
  table.no_effect({
      "heads", "transformer_ff", "self_attn_type", "max_relative_positions", "aan_useffn?",
      "relative_positions_buckets", "position_encoding_type", "pos_ffn_activation_fn", "layer_norm",
      "norm_eps", "rotary_interleave?", "rotary_theta", "rotary_dim", "sliding_window",
      "num_experts", "num_experts_per_tok", "add_qkvbias?", "add_ffnbias?", "multiquery?", "num_kv",
      "parallel_residual?", "shared_layer_norm?", "alignment_layer", "alignment_heads",
      "full_context_alignment?", "use_ckpting*", "cnn_kernel_width", "bridge_extra_node",
      "bidir_edges", "state_dim", "n_edge_types", "n_node", "n_steps", "src_ggnn_size"},
      "it is for Transformers, convolutions or graphs");
  table.no_effect({
      "audio_enc_pooling", "sample_rate", "window_size", "window_stride", "window",
      "image_channel_size", "src_dir"},
      "it is for sound or images");
  table.no_effect({
      "copy_attn_type", "copy_attn_force?", "reuse_copy_attn?", "copy_loss_by_seqlength?",
      "dynamic_dict?"},
      "it is for -copy_attn");
  table.no_effect({
      "feat_merge", "feat_vec_size", "feat_vec_exponent", "features_vocabs_prefix",
      "src_feats_defaults"},
      "it is for word features");
  table.no_effect({
      "lora_rank", "lora_alpha", "lora_dropout", "quant_type", "w_bit", "group_size", "average_every",
      "lm_prior_lambda", "lm_prior_tau", "src_noise_prob*", "data_to_noise*", "subword_prefix",
      "subword_prefix_is_joiner?", "learn_subwords_size", "train_eval_steps", "scoring_debug?",
      "dump_preds", "lambda_prior_lambda", "lambda_prior_tau"},
      "it tunes something that is not in use");
}

void add_flags_of_machinery(OptionTable& table) {
  table.no_effect({"gpu_backend", "gpu_verbose_level", "master_ip", "master_port", "timeout"},
                  "ranks come from MPI, not from torch.distributed");
  table.no_effect({
      "queue_size", "num_workers", "prefetch_factor", "bucket_size_init", "bucket_size_increment",
      "shard_size", "max_shard_size", "num_threads", "vocab_sample_queue_size", "shuffle"},
      "the corpus is indexed once, and each rank draws its own batches");
  table.no_effect({
      "save_data", "overwrite?", "n_sample", "dump_fields?", "dump_transforms?", "dump_samples?"},
      "vocabularies are saved with the model, and no samples are written");
  table.no_effect({"batch_size_multiple"}, "batches are never padded, so their shape is free");
  table.no_effect({"max_generator_batches"}, "the loss is always computed in pieces");
  table.no_effect({"apex_opt_level"}, "there is one way to mix precisions");
  table.no_effect({"save_format"}, "checkpoints are HDF5, and the final model is safetensors");
  table.no_effect({"log_file_level", "verbose?"}, "there is one log, at one level");
  table.no_effect({"exp_host", "exp"}, "no Crayon server is written to");
  table.no_effect({"override_opts?"}, "with -train_from, the flags always set the run");
  table.no_effect({"tgt_prefix"}, "it tunes a transform that is not in use");
}
// clang-format on

void add_refused_flags(OptionTable& table) {
  refuse_unless(table, {"average_decay=0"}, "a moving average of the weights is not supported");
  refuse_unless(table, {"truncated_decoder=0"},
                "gradients always flow through the whole target; -tgt_seq_length_trunc cuts it");
  refuse_unless(table, {"valid_metrics*", "train_metrics*"},
                "validation gives perplexity and accuracy; 'lockstep generate -tgt' gives BLEU");
  refuse_unless(table, {"epochs=0"}, "use -train_steps, or --num_train_epochs");
  refuse_unless(table, {"gpuid*"}, "use -world_size, and CUDA_VISIBLE_DEVICES");
  refuse_unless(table, {"parallel_mode=data_parallel"}, "tensor parallelism is not supported");
  refuse_unless(table, {"update_vocab?"}, "a model keeps the vocabularies that it began with");
  refuse_unless(table, {"default_specials*"}, "the special words are <unk>, <blank>, <s> and </s>");
  refuse_unless(table, {"src_noise*", "learn_subwords?"}, "prepare the text beforehand");
  refuse_unless(table, {"train_align*", "valid_align"}, "only Transformers learn alignments");
  refuse_unless(table, {"lm_prior_model", "zero_out_prompt_loss?"},
                "the loss is always the cross-entropy of the whole target");
  refuse_unless(table, {"save_config"}, "no file of flags is written; keep your own, for -config");
}

void refuse_trainers_inputs(OptionTable& table) {
  refuse_unless(table,
                {"model_name_or_path", "config_name", "tokenizer_name", "config_overrides",
                 "ignore_mismatched_sizes?", "task=translation"},
                "OpenNMT's flags or -train_from give the model");
  refuse_unless(table, {"train_file", "validation_file", "max_train_samples", "max_eval_samples"},
                "-data, or -train_src and its companions, give the data");
  refuse_unless(table,
                {"do_predict?", "test_file", "max_predict_samples", "predict_with_generate?"},
                "'lockstep generate' translates");
  refuse_unless(table, {"dataloader_drop_last?", "train_sampling_strategy=random"},
                "batches come from pools that are sorted by length");
  refuse_unless(table, {"use_peft?", "lora_r=0"}, "the translator has no adapters");
  table.no_effect({"cache_dir", "model_revision", "token"}, "nothing comes from the Hub");
  table.last().also("use_auth_token").form = Form::secret;
}

}  // namespace

void add_foreign_run_options(OptionTable& table) {
  add_flags_of_other_models(table);
  add_flags_of_machinery(table);
  add_transform_options(table);
  add_refused_flags(table);
  refuse_trainers_inputs(table);
}

}  // namespace lockstep
