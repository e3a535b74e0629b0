from playwright.sync_api import expect

QUERY = "image=cat&resize=none&backbone=zf"


def expect_language(app, language, navigation_label):
    expect(app.page.locator("html")).to_have_attribute("lang", language)
    expect(app.get_control("page-field")).to_have_text(navigation_label)


def test_each_visitor_has_their_own_language(open_app):
    chinese, english = open_app(QUERY, locale="zh-CN"), open_app(QUERY, locale="en-US")
    expect_language(chinese, "zh", "感受野")
    expect(chinese.page.locator("h1")).to_have_attribute("title", "Explore: Your box")
    assert "lang" not in chinese.link_parameters

    for app in (chinese, english):
        app.click_control("page-hand").fill_field("region", "1, 2, 3")
    expect(chinese.notices).to_contain_text("请输入四个数")
    expect(english.notices).to_contain_text("Give four numbers")
    chinese.go_back().upload_file("notes.png", b"not an image")
    expect(chinese.notices.filter(has_text="notes.png 不是以下任何格式的图像")).to_be_visible()

    chinese.click_control("lang")
    assert chinese.link_parameters["lang"] == "en"
    expect_language(chinese.reload_page(), "en", "Receptive field")
    expect_language(chinese.go_back(), "zh", "感受野")
    expect_language(english, "en", "Receptive field")


def test_a_link_overrides_the_browser_language(open_app):
    app = open_app(f"{QUERY}&lang=zh&bin=x", locale="en-US")
    expect(app.notices).to_contain_text("未采用 'x'")
    expect_language(app.click_control("page-hand"), "zh", "感受野")
    expect_language(app.click_control("lang"), "en", "Receptive field")
