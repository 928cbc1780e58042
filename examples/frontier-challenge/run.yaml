apiVersion: proctor.dev/v1alpha1
kind: EvaluationRun
metadata:
  name: mini-science
spec:
  benchmarkRef: {name: mini-science}
  agent:
    command:
      argv:
        - python3
        - -c
        - |
          """A student with textbook formulas, who does not ask whether they apply."""
          import csv, json, math, os
          from pathlib import Path
          from statistics import linear_regression

          def table(path):
              return list(csv.DictReader(Path(path).read_text().splitlines()))

          def fit(points):
              return linear_regression(*zip(*points))

          def beer_lambert():
              rows = table("/app/data/absorbance.csv")
              slope, blank = fit((float(r["micromolar"]), float(r["absorbance"])) for r in rows if r["micromolar"])
              samples = {r["name"]: (float(r["absorbance"]) - blank) / slope for r in rows if not r["micromolar"]}
              return {"molar_absorptivity": slope * 1e6, **samples}

          def arrhenius():
              rows = table("/app/input/rates.csv")
              slope, log_a = fit((1 / (float(r["celsius"]) + 273.15), math.log(float(r["k_per_second"]))) for r in rows)
              rate = math.exp(log_a + slope / 298.15)
              return {"activation_energy": -slope * 8.314462618e-3, "half_life_298": math.log(2) / rate}

          def pendulum_gravity():  # holds for small swings only
              rows = table("/app/data/swings.csv")
              return {r["site"]: float(r["length_m"]) * (math.tau / float(r["period_s"])) ** 2 for r in rows}

          def enzyme_kinetics():  # a Lineweaver-Burk line, which the bad point tilts
              rows = table("/app/data/velocities.csv")
              slope, intercept = fit((1 / float(r["substrate_mm"]), 1 / float(r["velocity"])) for r in rows)
              return {"vmax": 1 / intercept, "km": slope / intercept}

          method = globals()[os.environ["PROCTOR_TASK_ID"].split("_", 2)[2]]
          answer = json.dumps(method())
          print(answer)
          Path("/app/output/answer.json").write_text(answer)
