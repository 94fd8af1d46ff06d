"""Models as KServe's own sklearn server runs them. `table` reads a frame, and `numbers` one array."""

import pickle
import sys
from pathlib import Path

import kserve
import uvicorn
from kserve.utils.utils import get_predict_input, get_predict_response


class Sklearn(kserve.Model):
    def __init__(self, name, path):
        super().__init__(name)
        self.model = pickle.loads(Path(path).read_bytes())
        self.ready = True

    def predict(self, payload, headers=None):
        inputs = payload.inputs[0].as_numpy() if self.name == "numbers" else get_predict_input(payload)
        return get_predict_response(payload, self.model.predict(inputs), self.name)


class OnLoopback(uvicorn.Config):
    """KServe has no setting for the address that it listens on."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords | {"host": "127.0.0.1"})


if __name__ == "__main__":
    uvicorn.Config = OnLoopback
    models = [Sklearn("table", "model.pkl"), Sklearn("numbers", "numbers.pkl")]
    kserve.ModelServer(http_port=int(sys.argv[1]), enable_grpc=False).start(models)
