"""Trains a ResNet through Lightning on images of three sizes, and validates after each epoch."""

import lightning
import torch
import torchvision
from laps import Laps, answer


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = torchvision.models.resnet18(num_classes=10)

    def on_train_batch_start(self, batch, number):
        steps.mark()

    def on_train_epoch_end(self):
        steps.pause()

    def training_step(self, batch, number):
        images, labels = batch
        loss = torch.nn.functional.cross_entropy(self.network(images), labels)
        self.log("loss", loss.item())
        return loss

    def validation_step(self, batch, number):
        images, labels = batch
        self.log("accuracy", (self.network(images).argmax(1) == labels).float().mean())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01, momentum=0.9)


def batches(count):
    sizes = [(torch.randn(64, 3, side, side), torch.randint(10, (64,))) for side in (96, 128, 160)]
    return torch.utils.data.DataLoader(sizes * (count // 3), batch_size=None)


steps = Laps()
lightning.Trainer(
    max_epochs=3,
    precision="bf16-mixed",
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
).fit(Classifier(), batches(45), batches(12))
answer(optimiser_step=steps)
