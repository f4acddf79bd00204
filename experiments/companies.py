"""A linear SVM worked through: rating 18 companies by three financial ratios."""

import numpy as np

from svdd_opt import LinearSVM

# asset discount force, earning power, activity
RATIOS = np.array(
    [
        [0.90, 0.88, 0.92, 0.89, 0.78, 0.81, 0.72, 0.93, 0.82, 0.78, 0.78, 0.72, 0.69, 0.63, 0.58, 0.81, 0.67, 0.65],
        [0.34, 0.23, 0.28, 0.14, 0.35, 0.26, 0.18, 0.22, 0.26, 0.26, 0.27, 0.18, 0.16, 0.15, 0.22, 0.18, 0.21, 0.16],
        [1.53, 1.67, 1.43, 1.24, 1.80, 2.01, 1.75, 0.99, 1.40, 1.34, 1.67, 1.53, 1.20, 0.88, 1.42, 1.59, 1.21, 1.37],
    ]
).T
STANDARDISED = (RATIOS - RATIOS.mean(axis=0)) / RATIOS.std(axis=0, ddof=1)
TWO_CLASSES, THREE_CLASSES = np.repeat([1, -1], 9), np.repeat([1, 2, 3], 6)


def describe(title: str, model: LinearSVM, classes: np.ndarray) -> None:
    model.fit(STANDARDISED, classes)
    print(f"{title}\n  total slack    {np.round(model.total_slack_, 6)}\n  margin         {np.round(model.margin_, 4)}")
    for weights, intercept in zip(model.coef_, model.intercept_, strict=True):
        print(f"  hyperplane     {weights.round(4)} . x {intercept:+.4f}")
    print(f"  misclassified  companies {1 + np.flatnonzero(model.predict(STANDARDISED) != classes)}\n")


def main() -> None:
    describe("Companies 1-9 against 10-18, least total slack", LinearSVM("lp"), TWO_CLASSES)
    describe("The same, widest soft margin with C = 1", LinearSVM("qp"), TWO_CLASSES)
    try:
        LinearSVM("qp", C=np.inf).fit(STANDARDISED, TWO_CLASSES)
    except ValueError as error:
        print(f"The same, hard margin\n  {error}\n")
    three = LinearSVM("lp")
    describe("Three classes of six, each against the rest", three, THREE_CLASSES)
    print("company  class  scores of classes 1, 2, 3")
    for number, scores in enumerate(three.decision_function(STANDARDISED)):
        print(f"{number + 1:>7}  {THREE_CLASSES[number]:>5} ", *(f"{score:8.4f}" for score in scores))


if __name__ == "__main__":
    main()
