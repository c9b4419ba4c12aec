"""Caption scores inside a training loop, logged to TensorBoard, Weights & Biases or MLflow by transformers itself."""

import numpy as np
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

import harness


def caption_metrics(tokenizer, metrics=("bleu4", "rouge_l", "cider")):
    def decode(rows):
        # The trainer pads with -100, which is no token.
        return tokenizer.batch_decode(np.where(rows < 0, tokenizer.pad_token_id, rows), skip_special_tokens=True)

    def compute_metrics(output):
        return harness.score_texts(decode(output.predictions), decode(output.label_ids), metrics, protocol="rocov2")

    return compute_metrics


def caption_trainer(model, tokenizer, train, valid, report_to="tensorboard", **others):
    """Logs eval/bleu4, eval/rouge_l and eval/cider after each epoch. `report_to` may also be "wandb" or "mlflow"."""
    arguments = Seq2SeqTrainingArguments(
        "out",
        eval_strategy="epoch",
        predict_with_generate=True,  # so that the predictions are tokens and not logits
        generation_max_length=100,
        report_to=report_to,
        **others,
    )
    return Seq2SeqTrainer(
        model,
        arguments,
        data_collator=DataCollatorForSeq2Seq(tokenizer),
        train_dataset=train,
        eval_dataset=valid,
        processing_class=tokenizer,
        compute_metrics=caption_metrics(tokenizer),
    )
