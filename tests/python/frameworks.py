"""One of two ranks that runs each framework with each loader, and saves what its steps were given.

Arguments: a folder of images, and one to write to.
"""

import functools
import logging
import os
import sys
import warnings
from pathlib import Path

import accelerate
import lightning
import pytest
import torch
import transformers.trainer
from torchvision import transforms
from torchvision.datasets import ImageFolder

import stoker.torch

PICTURES, OUTPUT = map(Path, sys.argv[1:3])
RANK = int(os.environ["RANK"])
KINDS = {"pytorch": torch.utils.data.DataLoader, "stoker": stoker.torch.DataLoader}


def folder(crop=transforms.CenterCrop):
    """11 images, so that the ranks' shares are uneven."""
    dataset = ImageFolder(PICTURES, transforms.Compose([crop(4), transforms.ToTensor()]))
    return torch.utils.data.Subset(dataset, range(11))


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(48, 3)
        self.seen = {"fit": [], "validate": [], "predict": []}

    def forward(self, image, label):
        logits = self.layer(image.flatten(1))
        return {"loss": torch.nn.functional.cross_entropy(logits, label), "logits": logits}

    def step(self, stage, batch):
        is_named = isinstance(batch, stoker.torch.Batch)
        image, label = (batch["image"], batch["label"]) if is_named else batch
        self.seen[stage].append((self.current_epoch, image.clone(), label.clone()))
        return (self(**batch) if is_named else self(image, label))["loss"]

    def training_step(self, batch):
        return self.step("fit", batch)

    def validation_step(self, batch):
        self.step("validate", batch)

    def predict_step(self, batch):
        self.step("predict", batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Data(lightning.LightningDataModule):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind

    def train_dataloader(self):
        return self.kind(folder(), 2, shuffle=True, num_workers=1, collate_fn=collate)

    def val_dataloader(self):
        return self.kind(folder(), 4)


def collate(samples):
    return torch.utils.data.default_collate(samples)


def fit(*data, name="", devices=2, ckpt_path=None, **options):
    lightning.seed_everything(0, verbose=False)
    every_step = lightning.pytorch.callbacks.ModelCheckpoint(
        OUTPUT / name, "{step}", save_top_k=-1, every_n_train_steps=1
    )
    at_the_end = lightning.pytorch.callbacks.ModelCheckpoint(
        OUTPUT / name, "{epoch}", save_top_k=-1
    )
    trainer = lightning.Trainer(
        **{"accelerator": "cpu", "devices": devices, "max_epochs": 3, "logger": False},
        **{"strategy": "ddp" if devices > 1 else "auto", "enable_progress_bar": False},
        **{"enable_model_summary": False, "enable_checkpointing": bool(name)},
        callbacks=[every_step, at_the_end] if name else [],
        **options,
    )
    model = Model()
    trainer.fit(model, *data, ckpt_path=ckpt_path and OUTPUT / ckpt_path)
    if len(data) == 2:
        trainer.validate(model, data[1], verbose=False)
        trainer.predict(model, data[1], return_predictions=False)
    return model.seen | {"weight": model.layer.weight.detach()}


def resumes(name, make, has_epochs=False, **options):
    """The rest of a run from within its second epoch, and from that epoch's last step. From an
    epoch's end Lightning loads no loader's state, but it tells one that `has_epochs` the epoch."""
    name += str(RANK) * (options.get("devices") == 1)
    whole = fit(make(), name=name, **options)["fit"]
    steps = len(whole) // 3
    saved = {f"step={done}": done for done in (steps + 1, 2 * steps - 1, 2 * steps)}
    saved |= {"epoch=1": 2 * steps} if has_epochs else {}
    rests = [fit(make(), ckpt_path=f"{name}/{file}.ckpt", **options)["fit"] for file in saved]
    return rests, [whole[done:] for done in saved.values()]


def resumes_after_max_steps(name, make):
    """Lightning then goes on within the epoch, but sets the number of the next."""
    whole = fit(make())["fit"]
    fit(make(), name=name, max_steps=2)
    return fit(make(), ckpt_path=f"{name}/epoch=0.ckpt", max_steps=3)["fit"], whole[2:3]


def with_lightning(kind):
    before = fit(kind(folder(), 2, shuffle=True), kind(folder(), 4))
    return {"before": before, "inside": fit(Data(kind))}


def with_accelerate(kind):
    accelerate.utils.set_seed(0)
    config = accelerate.DataLoaderConfiguration(use_seedable_sampler=True)
    accelerator = accelerate.Accelerator(
        cpu=True, gradient_accumulation_steps=2, dataloader_config=config
    )
    model, train = Model(), kind(folder(), 2, shuffle=True)
    optimizer = model.configure_optimizers()
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, total_iters=2 * len(train))
    model, optimizer, schedule, train, held_out = accelerator.prepare(
        model, optimizer, schedule, train, kind(folder(), 4)
    )

    def steps(loader):
        seen = []
        for image, label in loader:
            with accelerator.accumulate(model):
                accelerator.backward(model(image, label)["loss"])
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            seen.append((image, accelerator.sync_gradients, schedule.get_last_lr()))
            if len(seen) == 2 and loader is train:
                accelerator.save_state(OUTPUT / "accelerate")
                accelerator.wait_for_everyone()
        return seen

    epochs = [steps(train) for _ in range(2)]
    accelerator.load_state(OUTPUT / "accelerate")
    train.set_epoch(1)
    rest = accelerator.skip_first_batches(train, 2)
    rest.set_epoch(1)
    assert isinstance(rest, stoker.torch.DataLoader) == (kind is stoker.torch.DataLoader)
    gathered = torch.cat([accelerator.gather_for_metrics(image) for image, _ in held_out])
    return {"epochs": epochs, "rest": steps(rest), "gathered": gathered}


def resumes_prepared():
    """From within the second epoch, and after a peek."""
    config = accelerate.DataLoaderConfiguration(use_seedable_sampler=True)
    accelerator = accelerate.Accelerator(cpu=True, dataloader_config=config)
    first, second = (
        accelerator.prepare(stoker.torch.DataLoader(folder(transforms.RandomCrop), 1, True))
        for _ in range(2)
    )
    list(first)
    batches = iter(first)
    next(batches), next(batches)
    second.load_state_dict(first.state_dict())
    next(iter(second))
    return list(second), list(batches)


def resumes_dispatched():
    """accelerate reads a flow on the first rank, for both."""
    accelerator = accelerate.Accelerator(cpu=True)
    flow = stoker.from_values(torch.utils.data.Subset(folder(), range(10))).shuffle()
    first, second = (accelerator.prepare(stoker.torch.DataLoader(flow, 1)) for _ in range(2))
    batches = iter(first)
    next(batches), next(batches)
    second.load_state_dict(first.state_dict())
    expected = list(batches)
    next(iter(second))
    with pytest.raises(stoker.ConfigError, match="only one rank's share"):
        accelerator.prepare(stoker.torch.DataLoader(flow.batch_share(2), None))
    with pytest.raises(stoker.ConfigError, match="would pass this loader over"):
        accelerator.prepare(stoker.torch.Loader(PICTURES, 2))
    return list(second), expected


def as_inputs(samples):
    return dict(zip(("image", "label"), collate(samples), strict=True))


def with_transformers(kind):
    def train(checkpoint=None):
        torch.manual_seed(0)
        model, seen = Model(), []
        model.register_forward_pre_hook(
            lambda *call: seen.append(call[2]["image"]), with_kwargs=True
        )
        arguments = transformers.TrainingArguments(
            str(OUTPUT / "transformers"),
            **{"use_cpu": True, "ddp_backend": "gloo", "disable_tqdm": True, "save_steps": 4},
            save_only_model=True,  # It cannot load an optimizer on several CPU ranks.
            **{"per_device_train_batch_size": 2, "num_train_epochs": 2, "learning_rate": 0.1},
        )
        transformers.trainer.DataLoader = kind
        trainer = transformers.Trainer(model, arguments, as_inputs, folder())
        trainer.train(checkpoint)
        assert isinstance(trainer.get_train_dataloader().base_dataloader, kind)
        return {"seen": seen, "weight": model.layer.weight.detach()}

    return {"whole": train(), "rest": train(str(OUTPUT / "transformers" / "checkpoint-4"))}


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    # These are made while the process has no rank, as under Lightning's own launcher.
    world = os.environ.pop("WORLD_SIZE")
    own = functools.partial(stoker.torch.Loader, PICTURES, 2, image_size=4)
    loaders = own(), own(shuffle=False)
    os.environ["WORLD_SIZE"] = world
    torch.distributed.init_process_group("gloo", f"file://{OUTPUT}/ranks", rank=RANK, world_size=2)

    def random_crops():
        return stoker.torch.DataLoader(folder(transforms.RandomCrop), 2, shuffle=True)

    def flow():
        values = stoker.from_values(folder()).shuffle()
        return stoker.torch.DataLoader(values.batch_share(2, collate=collate), None)

    results = {"Loader": fit(*loaders)}
    results["resumes"] = {
        "DataLoader": resumes("a", random_crops),
        "one device": resumes("b", random_crops, devices=1, limit_train_batches=4),
        "Loader": resumes("c", own, has_epochs=True),
        "flow": resumes("d", flow),
        "limited flow": resumes("e", flow, limit_train_batches=2),
        "DataLoader at max_steps": resumes_after_max_steps("f", random_crops),
        "Loader at max_steps": resumes_after_max_steps("g", own),
    }
    results["resumes"]["prepared"] = resumes_prepared()
    results["resumes"]["dispatched"] = resumes_dispatched()
    for run in (with_lightning, with_accelerate, with_transformers):
        results[run.__name__] = {name: run(kind) for name, kind in KINDS.items()}
    torch.save(results, OUTPUT / f"{RANK}.pt")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
