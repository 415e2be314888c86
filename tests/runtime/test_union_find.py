from resight.runtime.union_find import UnionFind, connected_components


def test_items_are_joined_through_others():
    union_find = UnionFind([("a", "b"), ("c", "b")])

    assert union_find.find("a") == union_find.find("c") != union_find.find("d")
    assert [union_find.size(item) for item in "abcd"] == [3, 3, 3, 1]
    assert not union_find.join("a", "c")
    assert union_find.join("a", "d")


def test_components_are_numbered_in_order_of_first_appearance():
    assert connected_components(5, [(4, 1), (3, 0)]).tolist() == [0, 1, 2, 0, 1]


def test_an_edge_that_would_exceed_the_largest_component_is_skipped():
    assert connected_components(4, [(0, 1), (1, 2), (2, 3)], largest=2).tolist() == [0, 0, 1, 1]
