"""One JSON request to a served model, over a kept connection on loopback.

Run as a module, this is the peer: the app that a user of statsmodels would write.
"""

import http.client
import importlib.util
import json
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import plainfit
from benchmarks import data
from benchmarks.contenders import HERE, call
from benchmarks.race import Contender, Entries, Job, Target, Unavailable

FORMULA = "y ~ x1 + x2 + town"
PEER = "Flask + statsmodels"
CALLS = 100


def entries(rows, scale):
    fitted = data.table(3_000, 2, {"town": 28})
    new = data.table(rows, 2, {"town": 28}, part=1).drop("y").to_dicts()
    body = json.dumps(new if rows > 1 else new[0]).encode()

    def ours(folder):
        plainfit.fit(FORMULA, fitted).save(folder / "model.json")
        return ["plainfit", "serve", folder / "model.json", "--port", "0"]

    def peer(folder):
        fitted.write_csv(folder / "rows.csv")
        return [__name__, folder / "rows.csv"]

    calls = max(2, round(CALLS * min(scale, 1) / rows))
    return Entries(
        ours=[served("plainfit serve", ours, body, calls)],
        peers=[served(PEER, peer, body, calls, needs=["statsmodels"])],
    )


def served(name, arguments, body, calls, needs=()):
    @contextmanager
    def ready():
        for package in ("flask", "waitress", *needs):
            if not importlib.util.find_spec(package):
                raise Unavailable(f"{package} is not installed")
        with tempfile.TemporaryDirectory() as folder, connected(arguments(Path(folder))) as server:

            def work():
                server.request("POST", "/predict", body, {"Content-Type": "application/json"})
                return server.getresponse().read()

            def answer(text):
                found = json.loads(text)
                return {"prediction": (found[-1] if type(found) is list else found)["prediction"]}

            with call(name, work, answer, calls=calls).ready() as measure:
                # The memory that this process gains says nothing of the server's.
                yield lambda: replace(measure(), megabytes=None)

    return Contender(name, ready)


@contextmanager
def connected(arguments):
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=HERE.parent) as server:
        try:
            address = server.stdout.readline().split("/")[2]
            with closing(http.client.HTTPConnection(address)) as connection:
                yield connection
        finally:
            server.terminate()


def serve_statsmodels(path):
    import flask
    import pandas as pd
    import statsmodels.formula.api as smf
    import waitress

    result, app = smf.ols(FORMULA, pd.read_csv(path)).fit(), flask.Flask(__name__)

    @app.post("/predict")
    def predict():
        if type(flask.request.json) is list:
            found = result.get_prediction(pd.DataFrame(flask.request.json))
            table = pd.DataFrame(found.conf_int(obs=True), columns=["low", "high"])
            return table.assign(prediction=found.predicted_mean).to_json(orient="records")
        found = result.get_prediction({name: [v] for name, v in flask.request.json.items()})
        low, high = found.conf_int(obs=True)[0]
        return {"prediction": found.predicted_mean[0], "low": low, "high": high}

    server = waitress.create_server(app, host="127.0.0.1", port=0)
    print(f"Serving at http://127.0.0.1:{server.effective_port}/", flush=True)
    server.run()


JOBS = [
    Job(
        "serve",
        "One request for a prediction with its range, under Waitress",
        partial(entries, 1),
        [Target(2, PEER, [PEER])],
    ),
    Job(
        "serve-batch",
        "The same for 10,000 rows",
        partial(entries, 10_000),
        [Target(2, PEER, [PEER])],
    ),
]

if __name__ == "__main__":
    serve_statsmodels(sys.argv[1])
