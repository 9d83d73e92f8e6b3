// The options of Trainer (transformers 4 and 5), its example scripts and TRL that `train` does not
// honour.
#include "documents.hpp"
#include "draft.hpp"

namespace lockstep {
namespace {

constexpr const char* batch_is_per_rank = "a batch size is always that of one rank";

void check_accelerator_config(const Setting& config) {
  for (const Setting& setting : read_leaves(config)) {
    if (setting.is_none()) continue;
    if (setting.name == "split_batches" && setting.boolean()) setting.refuse(batch_is_per_rank);
    if (setting.name == "gradient_accumulation_kwargs.num_steps") {
      setting.refuse("give --gradient_accumulation_steps instead");
    }
  }
}

void add_options_without_effect(OptionTable& table) {
  table.no_effect({"pad_to_max_length?", "ignore_pad_token_for_loss?"}, "batches are never padded");
  table.no_effect({"group_by_length?", "length_column_name", "sortish_sampler?"}, nothing_to_group);
  table.no_effect({"lang"}, "no supported tokenizer marks the language");
  table.no_effect({"resize_position_embeddings?"},
                  "T5's positions are relative, and have no limit");
  table.no_effect(
      {"dataloader_num_workers", "dataloader_pin_memory?", "dataloader_persistent_workers?",
       "dataloader_prefetch_factor", "dataloader_multiprocessing_context", "dataloader_in_order?",
       "dispatch_batches?"},
      "each rank prepares its own batches, with no worker processes");
  table.no_effect({"remove_unused_columns?", "label_names*"}, "the task knows its columns");
  table.no_effect({"streaming?"}, "the data is read in pieces anyway, and shuffled as a whole");
  table.no_effect({"model_type"}, "the model's config.json gives its type");
  table.no_effect({"lora_task_type"}, "the model's head gives the task");
  table.no_effect({"use_fast_tokenizer?"}, "each kind of tokenizer has one implementation");
  table.no_effect({"low_cpu_mem_usage?"}, "weights are always loaded a piece at a time");
  table.no_effect({"attn_implementation"}, "attention is always exact, and computed in tiles");
  table.no_effect({"trust_remote_code?"}, "code from a model's repository is never run");
  table.no_effect({"eval_accumulation_steps", "eval_do_concat_batches?", "eval_use_gather_object?",
                   "batch_eval_metrics?", "include_for_metrics*", "include_inputs_for_metrics?",
                   "use_legacy_prediction_loop?"},
                  "evaluation does not pile up logits on the device, and has its metrics built in");
  table.no_effect({"average_tokens_across_devices?"},
                  "the loss is always the mean over the global batch");
  table.no_effect({"full_determinism?"}, "a run is always repeatable");
  table.no_effect({"save_safetensors?"},
                  "checkpoints are HDF5, and the final model is safetensors");
  table.no_effect({"enable_jit_checkpoint?"}, "a run always saves and stops on SIGTERM or SIGUSR1");
  table.no_effect({"restore_callback_states_from_checkpoint?"}, "there are no callbacks");
  table.no_effect({"logging_nan_inf_filter?"}, "a loss that is not finite is never hidden");
  table.no_effect({"log_level", "log_level_replica", "log_on_each_node?"},
                  "there is one log, at one level, from the first rank");
  table.no_effect({"skip_memory_metrics?", "include_tokens_per_second?"},
                  "the set of logged figures is fixed");
  table.no_effect({"include_num_input_tokens_seen*"}, "the set of logged figures is fixed");
  table.no_effect({"trackio_space_id", "trackio_bucket_id", "trackio_static_space_id"},
                  "Trackio is not written to");
  table.no_effect({"local_rank", "ddp_backend", "ddp_timeout", "ddp_find_unused_parameters?",
                   "ddp_bucket_cap_mb", "ddp_broadcast_buffers?", "ddp_static_graph?"},
                  "ranks come from MPI, not from torch.distributed");
  table.no_effect({"xpu_backend", "tpu_metrics_debug?", "mp_parameters", "ray_scope"},
                  "it is for a platform that is not used");
  table.no_effect({"accelerator_config"}, "Accelerate is not used");
  table.last().apply = check_accelerator_config;
  table.no_effect({"torch_compile?", "torch_compile_backend", "torch_compile_mode", "torchdynamo",
                   "jit_mode_eval?", "use_ipex?", "use_liger_kernel?", "liger_kernel_config"},
                  "the kernels are already compiled and fused");
  table.no_effect({"torch_empty_cache_steps"}, "memory is reused from step to step");
  table.no_effect({"use_cache?"}, "training keeps no cache of keys and values");
  table.no_effect({"fp16_opt_level", "fp16_backend", "half_precision_backend"},
                  "there is one way to mix precisions");
  table.no_effect({"gradient_checkpointing_kwargs"},
                  "they tune PyTorch's recomputation; ours always repeats the same dropout");
  table.no_effect({"fsdp_config", "fsdp_min_num_params", "fsdp_transformer_layer_cls_to_wrap"},
                  "it only tunes --fsdp");
  table.no_effect({"optim_target_modules*"}, "it is for optimizers that are not supported");
  table.no_effect({"hub_model_id", "hub_strategy", "hub_private_repo?", "hub_always_push?",
                   "hub_revision", "push_to_hub_model_id", "push_to_hub_organization"},
                  "nothing is uploaded");
  table.no_effect({"hub_token"}, "nothing is uploaded, and downloads use --token");
  table.last().also("push_to_hub_token").form = Form::secret;
}

void add_refused_options(OptionTable& table) {
  table.refused({"use_rslora?", "use_dora?"}, "false", "only plain LoRA is supported");
  table.refused({"load_in_8bit?", "load_in_4bit?"}, "false",
                "quantization is not supported; --bf16 and --zero_stage 3 also save memory");
  table.refused({"packing?"}, "false",
                "plain text is always joined into blocks, and other examples need no padding");
  table.refused({"auto_find_batch_size?"}, "false", "the batch size is never changed unasked");
  table.refused({"split_batches?"}, "false", batch_is_per_rank);
  table.refused({"ignore_data_skip?"}, "false",
                "a resumed run always goes on with the next batch, and that costs no time");
  table.refused({"adafactor?"}, "false", "Adafactor is not supported; AdamW and SGD are");
  table.refused({"forced_bos_token"}, "", "it is for mBART and M2M100, which are not supported");
  table.refused({"neftune_noise_alpha"}, "0", "noise on the embeddings is not supported");
  table.refused({"past_index"}, "-1", "no supported model carries state between batches");
  table.refused({"prediction_loss_only?"}, "false", "evaluation always computes the metrics");
  table.refused({"fsdp*", "sharded_ddp*", "parallelism_config"}, "",
                "use --zero_stage to shard state over the ranks");
  table.refused({"tp_size"}, "0", "tensor parallelism is not supported");
  table.refused({"use_mps_device?"}, "false", "only CPUs and CUDA GPUs are supported");
  table.refused({"tpu_num_cores"}, "", "only CPUs and CUDA GPUs are supported");
  table.refused({"save_on_each_node?"}, "false",
                "all ranks write one checkpoint together, so --output_dir must be shared");
  table.refused({"push_to_hub?"}, "false",
                "uploading is not supported; upload --output_dir after the run");
  table.refused({"debug*"}, "", "PyTorch's debugging hooks do not exist here");
}

// Names from other training scripts.
void add_advice(OptionTable& table) {
  constexpr const char* for_deepspeed = "this is DeepSpeed's key; give its config with --deepspeed";
  table.advise("train_batch_size", "use --per_device_train_batch_size, or a --deepspeed config");
  table.advise("max_length",
               "use --max_seq_length, or --block_size for a language model, or --max_source_length "
               "and --max_target_length");
  table.advise("max_train_steps", "use --max_steps");
  table.advise("num_warmup_steps", "use --warmup_steps");
  table.advise("eval_file", "use --validation_file");
  table.advise("predict_file", "use --validation_file to score, or --test_file");
  table.advise("lora_rank", "use --lora_r");
  table.advise("do_lower_case", "the tokenizer's own files decide that");
  table.advise("zero_optimization", for_deepspeed);
  table.advise("train_micro_batch_size_per_gpu", for_deepspeed);
}

}  // namespace

void add_foreign_options(OptionTable& table) {
  add_options_without_effect(table);
  add_refused_options(table);
  add_advice(table);
}

}  // namespace lockstep
