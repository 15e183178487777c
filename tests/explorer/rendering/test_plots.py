from pymiopen.explorer.rendering.plots import Point, best_trade_offs


def test_the_best_trade_offs():
    points = [
        Point("slow", 0, 9),
        Point("lean", 0, 5),
        Point("fast", 100, 1),
        Point("beaten", 200, 2),
        Point("absent", 50, 0.5, False),
    ]
    assert [point.label for point in best_trade_offs(points)] == ["lean", "fast"]
