"""The two models behind BentoML, and behind FastAPI as `app`."""

import pickle
from pathlib import Path

import bentoml
import numpy as np
import onnxruntime
import pandas as pd
from fastapi import FastAPI, UploadFile
from PIL import Image

TABLE_MODEL = pickle.loads(Path("model.pkl").read_bytes())
IMAGE_MODEL = onnxruntime.InferenceSession("bands.onnx")


def image_scores(image):
    pixels = np.asarray(image.convert("L"), np.float64).reshape(1, -1) / 255
    scores = IMAGE_MODEL.run(["probabilities"], {"X": pixels.astype(np.float32)})[0][0]
    return {str(position): float(score) for position, score in enumerate(scores)}


@bentoml.service
class Models:
    @bentoml.api
    def table(self, rows: list[dict]) -> list[str]:
        return list(TABLE_MODEL.predict(pd.DataFrame(rows)))

    @bentoml.api
    def image(self, picture: Image.Image) -> dict[str, float]:
        return image_scores(picture)


app = FastAPI()


@app.post("/table")
def table(file: UploadFile):
    return {"predictions": list(TABLE_MODEL.predict(pd.read_csv(file.file, keep_default_na=False)))}


@app.post("/image")
def image(file: UploadFile):
    return {"filename": file.filename, "probabilities": image_scores(Image.open(file.file))}
