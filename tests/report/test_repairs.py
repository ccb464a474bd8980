from polar_tf.report import repairs


def test_unknown_code_gets_generic_wording():
    counts = {"future_step_{0}": 1200}
    assert repairs.describe_repairs(counts) == "The repair “future step {0}” changed 1,200 items."
    assert repairs.list_summary_lines(counts) == ["Repairs: future step {0} (1,200 items)."]
    assert repairs.build_repairs_tables(counts)[0].rows == [("future step {0}", 1200, "item")]


def test_no_repairs_add_nothing_to_report():
    assert repairs.describe_repairs({}) == ""
    assert repairs.list_summary_lines({}) == repairs.build_repairs_tables({}) == []


def test_number_in_code_reaches_the_sentence():
    sentence = repairs.describe_repairs({"truncation_261": 1200})
    assert "within 261 characters" in sentence
    assert "1,200 posts" in sentence
